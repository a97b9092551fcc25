package duck

import (
	"bytes"
	"fmt"
	"slices"
	"unsafe"

	db "github.com/duckdb/duckdb-go-bindings"

	"tocsin/sqlfront/query/value"
)

// The layouts of DuckDB's values.
type (
	// text holds up to inlineText bytes in place, from prefix on.
	text struct {
		length  uint32
		prefix  [4]byte
		pointer uintptr
	}
	interval struct {
		months, days int32
		micros       int64
	}
	hugeint struct {
		low  uint64
		high int64
	}
	listEntry struct{ offset, length uint64 }
)

const inlineText = 12

func (t *text) bytes() []byte {
	if t.length <= inlineText {
		return unsafe.Slice(&t.prefix[0], t.length)
	}
	return unsafe.Slice(*(**byte)(unsafe.Pointer(&t.pointer)), t.length)
}

func at[T any](data unsafe.Pointer, i int) *T {
	var element T
	return (*T)(unsafe.Add(data, uintptr(i)*unsafe.Sizeof(element)))
}

var typeIDs = [...]db.Type{
	value.RepBool: db.TypeBoolean, value.RepInt16: db.TypeSmallInt, value.RepInt32: db.TypeInteger, value.RepInt64: db.TypeBigInt,
	value.RepFloat32: db.TypeFloat, value.RepFloat64: db.TypeDouble, value.RepDecimal: db.TypeDecimal, value.RepNumber: db.TypeVarchar,
	value.RepText: db.TypeVarchar, value.RepBlob: db.TypeBlob, value.RepDate: db.TypeDate, value.RepTime: db.TypeTime,
	value.RepTimestamp: db.TypeTimestamp, value.RepInterval: db.TypeInterval, value.RepList: db.TypeList, value.RepStruct: db.TypeStruct,
}

// logicalType returns DuckDB's type, which must be destroyed.
func logicalType(t *value.Type) db.LogicalType {
	switch t.Rep {
	case value.RepDecimal:
		return db.CreateDecimalType(value.MaxDecimalDigits, uint8(t.Scale))
	case value.RepList:
		elem := logicalType(t.Elem)
		defer db.DestroyLogicalType(&elem)
		return db.CreateListType(elem)
	case value.RepStruct:
		types, names := make([]db.LogicalType, len(t.Fields)+1), make([]string, len(t.Fields)+1)
		for i, f := range append([]value.Field{{Type: value.Bool}}, t.Fields...) {
			types[i], names[i] = logicalType(f.Type), fmt.Sprint("f", i)
			defer db.DestroyLogicalType(&types[i])
		}
		return db.CreateStructType(types, names)
	}
	return db.CreateLogicalType(typeIDs[t.Rep])
}

// Reader reads the values of one of DuckDB's vectors. Set its Type.
type Reader struct {
	Type *value.Type

	data, validity unsafe.Pointer
	parts          []Reader
	// checked is set once DuckDB's type has been seen to be the expected one.
	checked, allNull bool
	// digits and items hold the parts of the last value read.
	digits []byte
	items  []value.Datum
}

func (r *Reader) attach(v db.Vector) {
	if !r.checked {
		r.check(v)
	}
	r.data, r.validity = db.VectorGetData(v), db.VectorGetValidity(v)
	for i := range r.parts {
		if r.Type.Rep == value.RepList {
			r.parts[i].attach(db.ListVectorGetChild(v))
		} else {
			r.parts[i].attach(db.StructVectorGetChild(v, db.IdxT(i+1)))
		}
	}
}

// check makes a wrong translation an error, rather than a read of wild memory.
func (r *Reader) check(v db.Vector) {
	actual := db.VectorGetColumnType(v)
	defer db.DestroyLogicalType(&actual)
	t, id := r.Type, db.GetTypeId(actual)
	r.checked, r.allNull = true, id == db.TypeSQLNull
	switch {
	case r.allNull:
	case id != typeIDs[t.Rep],
		id == db.TypeDecimal && (int(db.DecimalScale(actual)) != t.Scale || db.DecimalInternalType(actual) != db.TypeHugeInt),
		id == db.TypeStruct && int(db.StructTypeChildCount(actual)) != len(t.Fields)+1:
		value.Check(fmt.Errorf("DuckDB gave its type %d in place of %s", id, t.SQL()))
	case id == db.TypeList:
		r.parts = []Reader{{Type: t.Elem}}
	default:
		for _, f := range t.Fields {
			r.parts = append(r.parts, Reader{Type: f.Type})
		}
	}
}

// Read sets d to value i. It is valid until the reader's next.
func (r *Reader) Read(i int, d *value.Datum) {
	if rep := r.Type.Rep; rep == value.RepDecimal || rep >= value.RepList {
		r.digits, r.items = r.digits[:0], r.items[:0]
	}
	r.read(i, d, r)
}

func (r *Reader) isNull(i int) bool {
	return r.allNull || r.validity != nil && *at[uint64](r.validity, i>>6)&(1<<(i&63)) == 0
}

// read keeps the value's parts in owner.
func (r *Reader) read(i int, d *value.Datum, owner *Reader) {
	if d.Null = r.isNull(i); d.Null {
		*d = value.Null
		return
	}
	switch r.Type.Rep {
	case value.RepBool:
		d.Int = int64(*at[uint8](r.data, i))
	case value.RepInt16:
		d.Int = int64(*at[int16](r.data, i))
	case value.RepInt32, value.RepDate:
		d.Int = int64(*at[int32](r.data, i))
	case value.RepInt64, value.RepTime, value.RepTimestamp:
		d.Int = *at[int64](r.data, i)
	case value.RepFloat32:
		d.Float = float64(*at[float32](r.data, i))
	case value.RepFloat64:
		d.Float = *at[float64](r.data, i)
	case value.RepDecimal:
		x, start := at[hugeint](r.data, i), len(owner.digits)
		owner.digits = value.AppendDecimal(owner.digits, x.low, x.high, r.Type.Scale)
		d.Bytes = slices.Clip(owner.digits[start:])
	case value.RepNumber:
		both := at[text](r.data, i).bytes()
		d.Bytes = both[bytes.IndexByte(both, ' ')+1:]
	case value.RepText, value.RepBlob:
		d.Bytes = at[text](r.data, i).bytes()
	case value.RepInterval:
		x := at[interval](r.data, i)
		d.Months, d.Days, d.Int = x.months, x.days, x.micros
	case value.RepList:
		entry := at[listEntry](r.data, i)
		d.Items = owner.take(int(entry.length))
		for k := range d.Items {
			r.parts[0].read(int(entry.offset)+k, &d.Items[k], owner)
		}
	case value.RepStruct:
		d.Items = owner.take(len(r.parts))
		for k := range d.Items {
			r.parts[k].read(i, &d.Items[k], owner)
		}
	}
}

// take returns room for n items. Earlier ones stay where they are.
func (r *Reader) take(n int) []value.Datum {
	value.CheckItems(len(r.items) + n)
	if cap(r.items)-len(r.items) < n {
		r.items = make([]value.Datum, len(r.items), min(2*cap(r.items)+n, value.MaxItems))
	}
	start := len(r.items)
	r.items = r.items[:start+n]
	clear(r.items[start:])
	return slices.Clip(r.items[start:])
}
