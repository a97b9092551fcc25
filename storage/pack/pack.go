// Package pack writes and reads the numbers and byte strings that stored
// formats are made of. It knows no format.
package pack

import (
	"encoding/binary"
	"math"

	"tocsin/storage/sqlerr"
)

// Uint appends v in as few bytes as its size needs.
func Uint(b []byte, v uint64) []byte { return binary.AppendUvarint(b, v) }

// Int appends v in as few bytes as its magnitude needs.
func Int(b []byte, v int64) []byte { return binary.AppendVarint(b, v) }

// Len appends a count, for Reader.Len.
func Len(b []byte, n int) []byte { return Uint(b, uint64(n)) }

// Float appends the exact bits of v.
func Float(b []byte, v float64) []byte {
	return binary.LittleEndian.AppendUint64(b, math.Float64bits(v))
}

// Bool appends one byte.
func Bool(b []byte, v bool) []byte {
	if v {
		return append(b, 1)
	}
	return append(b, 0)
}

// Bytes appends v after its length.
func Bytes[T ~string | ~[]byte](b []byte, v T) []byte { return append(Len(b, len(v)), v...) }

// Reader reads back what was appended. Past the first fault it gives zero
// values, so a decoder checks Err once, at its end.
type Reader struct {
	rest   []byte
	failed bool
}

// NewReader reads b, which must not change meanwhile.
func NewReader(b []byte) *Reader { return &Reader{rest: b} }

// Fail marks the input as damaged.
func (r *Reader) Fail() { r.rest, r.failed = nil, true }

// Err reports whether the input was damaged or too short.
func (r *Reader) Err() error {
	if r.failed {
		return sqlerr.New(sqlerr.DataCorrupted, "stored data is damaged").WithHint("Restore the data from a backup.")
	}
	return nil
}

// Remaining is the number of unread bytes.
func (r *Reader) Remaining() int { return len(r.rest) }

// Uint reads what Uint wrote.
func (r *Reader) Uint() uint64 {
	v, n := binary.Uvarint(r.rest)
	if n <= 0 {
		r.Fail()
		return 0
	}
	r.rest = r.rest[n:]
	return v
}

// Int reads what Int wrote.
func (r *Reader) Int() int64 {
	u := r.Uint()
	return int64(u>>1) ^ -int64(u&1)
}

// Len reads the count of items that follow, each of a byte or more, so that
// damage cannot cause a large allocation.
func (r *Reader) Len() int {
	n := r.Uint()
	if n > uint64(len(r.rest)) {
		r.Fail()
		return 0
	}
	return int(n)
}

// Float reads what Float wrote.
func (r *Reader) Float() float64 {
	if b := r.Raw(8); b != nil {
		return math.Float64frombits(binary.LittleEndian.Uint64(b))
	}
	return 0
}

// Byte reads one byte.
func (r *Reader) Byte() byte {
	if b := r.Raw(1); b != nil {
		return b[0]
	}
	return 0
}

// Bool reads what Bool wrote.
func (r *Reader) Bool() bool { return r.Byte() != 0 }

// Bytes reads what Bytes wrote. The result points into the input.
func (r *Reader) Bytes() []byte { return r.Raw(r.Len()) }

// Raw reads n bytes, or returns nil. The result points into the input.
func (r *Reader) Raw(n int) []byte {
	if n < 0 || n > len(r.rest) {
		r.Fail()
		return nil
	}
	b := r.rest[:n:n]
	r.rest = r.rest[n:]
	return b
}
