package duck

/*
#include <stdbool.h>
#include <stdint.h>
bool tocsinAssignString(void *vector, uint64_t index, const void *bytes, uint64_t length);
bool tocsinAllowNulls(void *vector);
bool tocsinResizeList(void *vector, uint64_t size);
*/
import "C"

import (
	"unsafe"

	db "github.com/duckdb/duckdb-go-bindings"

	"tocsin/storage/sqlerr"
)

// Whatever makes DuckDB allocate from within a callback goes through
// allocate.cpp, never straight to the bindings.

func assignString(v db.Vector, i int, data []byte) {
	allocated(C.tocsinAssignString(v.Ptr, C.uint64_t(i), unsafe.Pointer(unsafe.SliceData(data)), C.uint64_t(len(data))))
}

func allowNulls(v db.Vector) { allocated(C.tocsinAllowNulls(v.Ptr)) }

func resizeList(v db.Vector, n int) { allocated(C.tocsinResizeList(v.Ptr, C.uint64_t(n))) }

func allocated(ok C.bool) {
	if !ok {
		panic(sqlerr.New(sqlerr.OutOfMemory, outOfMemory).WithHint(moreMemory))
	}
}
