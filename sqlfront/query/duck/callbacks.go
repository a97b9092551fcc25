package duck

/*
extern void tocsinScanBind(void *);
extern void tocsinScanInit(void *);
extern void tocsinScanNext(void *, void *);
extern void tocsinScanEnd(void *);
extern void tocsinCall(void *, void *, void *);
extern void tocsinWeigh(void *, void *, void *);
#include <stdint.h>
#include <stdlib.h>
*/
import "C"

import (
	"fmt"
	"unsafe"

	db "github.com/duckdb/duckdb-go-bindings"

	"tocsin/sqlfront/query/value"
)

// DuckDB keeps only numbers that name things in the table of jobs, in C's
// memory, so a callback that comes late finds nothing rather than garbage.

func box(id int64) unsafe.Pointer {
	p := C.malloc(8)
	*(*int64)(p) = id
	return p
}

func unbox(p unsafe.Pointer) int64 { return *(*int64)(p) }

func registerScan(conn db.Connection) error {
	f := db.CreateTableFunction()
	defer db.DestroyTableFunction(&f)
	id := db.CreateLogicalType(db.TypeBigInt)
	defer db.DestroyLogicalType(&id)
	db.TableFunctionSetName(f, scanFunction)
	db.TableFunctionAddParameter(f, id)
	db.TableFunctionSetBind(f, C.tocsinScanBind)
	db.TableFunctionSetInit(f, C.tocsinScanInit)
	db.TableFunctionSetFunction(f, C.tocsinScanNext)
	db.TableFunctionSupportsProjectionPushdown(f, true)
	if db.RegisterTableFunction(conn, f) == db.StateError {
		return fmt.Errorf("DuckDB refuses the function %s", scanFunction)
	}
	return nil
}

// function returns the name of the DuckDB function that calls any Go function
// with that type of result. Its first argument says which.
func (d *Database) function(result *value.Type) string {
	d.mu.Lock()
	defer d.mu.Unlock()
	key := result.SQL()
	if name, ok := d.functions[key]; ok {
		return name
	}
	name := fmt.Sprintf("tocsin_call%d", len(d.functions))
	value.Check(d.register(name, result, C.tocsinCall, false))
	d.functions[key] = name
	return name
}

const weighFunction = "tocsin_weigh"

// registerWeigh makes the function volatile, so that DuckDB leaves it last.
func (d *Database) registerWeigh() error {
	return d.register(weighFunction, value.Int8, C.tocsinWeigh, true)
}

// register adds a scalar function that takes any arguments, and sees NULLs.
func (d *Database) register(name string, result *value.Type, callback unsafe.Pointer, volatile bool) error {
	f := db.CreateScalarFunction()
	defer db.DestroyScalarFunction(&f)
	db.ScalarFunctionSetName(f, name)
	anything, returned := db.CreateLogicalType(db.TypeAny), logicalType(result)
	defer db.DestroyLogicalType(&anything)
	defer db.DestroyLogicalType(&returned)
	db.ScalarFunctionSetVarargs(f, anything)
	db.ScalarFunctionSetReturnType(f, returned)
	db.ScalarFunctionSetSpecialHandling(f)
	db.ScalarFunctionSetFunction(f, callback)
	if volatile {
		db.ScalarFunctionSetVolatile(f)
	}
	if db.RegisterScalarFunction(d.admin, f) == db.StateError {
		return fmt.Errorf("DuckDB refuses a function that returns %s", result.SQL())
	}
	return nil
}

//export tocsinScanBind
func tocsinScanBind(pointer unsafe.Pointer) {
	info := db.BindInfo{Ptr: pointer}
	parameter := db.BindGetParameter(info, 0)
	defer db.DestroyValue(&parameter)
	id := db.GetInt64(parameter)
	if !within(id, func(j *Job, place int) { j.tables[place].bind(info) }) {
		db.BindSetError(info, failed)
		return
	}
	db.BindSetBindData(info, box(id), C.free)
}

//export tocsinScanInit
func tocsinScanInit(pointer unsafe.Pointer) {
	info := db.InitInfo{Ptr: pointer}
	if !within(unbox(db.InitGetBindData(info)), func(j *Job, place int) {
		db.InitSetInitData(info, box(j.startScan(j.tables[place], info)), C.tocsinScanEnd)
	}) {
		db.InitSetError(info, failed)
	}
}

//export tocsinScanNext
func tocsinScanNext(pointer, chunk unsafe.Pointer) {
	info := db.FunctionInfo{Ptr: pointer}
	if !within(unbox(db.FunctionGetInitData(info)), func(j *Job, place int) {
		j.scan(place).next(j, db.DataChunk{Ptr: chunk})
		value.Check(j.ticket.Work(j.ctx, int(db.DataChunkGetSize(db.DataChunk{Ptr: chunk}))))
	}) {
		db.FunctionSetError(info, failed)
	}
}

//export tocsinScanEnd
func tocsinScanEnd(data unsafe.Pointer) {
	within(unbox(data), (*Job).endScan)
	C.free(data)
}

//export tocsinCall
func tocsinCall(info, input, output unsafe.Pointer) {
	scalar(info, input, func(j *Job, place int, chunk db.DataChunk) {
		value.Check(j.ticket.Work(j.ctx, int(db.DataChunkGetSize(chunk))))
		j.calls[place].run(j, chunk, db.Vector{Ptr: output})
	})
}

//export tocsinWeigh
func tocsinWeigh(info, input, output unsafe.Pointer) {
	scalar(info, input, func(j *Job, _ int, chunk db.DataChunk) { j.weigh(chunk, db.Vector{Ptr: output}) })
}

// scalar runs the callback of a function whose first argument is an id.
func scalar(info, input unsafe.Pointer, callback func(j *Job, place int, chunk db.DataChunk)) {
	chunk := db.DataChunk{Ptr: input}
	if db.DataChunkGetSize(chunk) == 0 {
		return
	}
	id := unbox(db.VectorGetData(db.DataChunkGetVector(chunk, 0)))
	if !within(id, func(j *Job, place int) { callback(j, place, chunk) }) {
		db.ScalarFunctionSetError(db.FunctionInfo{Ptr: info}, failed)
	}
}
