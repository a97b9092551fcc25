package block

import (
	"bytes"
	"hash/maphash"
	"math/bits"
	"slices"

	"github.com/klauspost/compress/s2"

	"tocsin/storage/column"
	"tocsin/storage/pack"
)

// Byte strings that repeat are stored once, with a number for each row.
const (
	minDictionaryRows = 8
	// A dictionary is given up if this many rows in a row are all new.
	maxFreshRows  = 8192
	minCompressed = 128
)

var hashSeed = maphash.MakeSeed()

func (c *Codec) appendBytes(b []byte, v *column.Vector) []byte {
	if !c.buildDictionary(v) {
		return c.appendStrings(pack.Uint(b, 0), v)
	}
	b = appendInts(pack.Len(b, c.dictionary.Len()), c.ints)
	return c.appendStrings(b, &c.dictionary)
}

// buildDictionary leaves v's distinct values in c.dictionary and each row's
// number in c.ints, unless most values are distinct.
func (c *Codec) buildDictionary(v *column.Vector) bool {
	n := v.Len()
	if n < minDictionaryRows {
		return false
	}
	d := &c.dictionary
	d.Reset()
	size := 1 << bits.Len(uint(n))
	c.table = slices.Grow(c.table[:0], size)[:size]
	clear(c.table)
	c.ints = c.ints[:0]
	var code, stride int
	for i := range n {
		value := v.Bytes(i)
		// Devices tend to report in turn, and labels to repeat: both are
		// guessed by stepping as the last row did.
		if guess := code + stride; guess < d.Len() && bytes.Equal(d.Bytes(guess), value) {
			code = guess
		} else {
			found := c.intern(value)
			if d.Len() > n/2 || i == maxFreshRows && d.Len() > i {
				return false
			}
			code, stride = found, min(max(found-code, 0), 1)
		}
		c.ints = append(c.ints, int64(code))
	}
	return true
}

func (c *Codec) intern(value []byte) int {
	mask := uint64(len(c.table) - 1)
	for at := maphash.Bytes(hashSeed, value) & mask; ; at = (at + 1) & mask {
		if c.table[at] == 0 {
			c.dictionary.AppendBytes(value)
			c.table[at] = int32(c.dictionary.Len())
		} else if !bytes.Equal(c.dictionary.Bytes(int(c.table[at]-1)), value) {
			continue
		}
		return int(c.table[at] - 1)
	}
}

func (c *Codec) appendStrings(b []byte, v *column.Vector) []byte {
	c.ints = c.ints[:0]
	var start uint32
	for _, end := range v.Ends {
		c.ints = append(c.ints, int64(end-start))
		start = end
	}
	b = appendInts(b, c.ints)
	if len(v.Data) < minCompressed {
		return pack.Bytes(pack.Bool(b, false), v.Data)
	}
	c.compressed = s2.Encode(c.compressed[:cap(c.compressed)], v.Data)
	return pack.Bytes(pack.Bool(b, true), c.compressed)
}

func (c *Codec) readBytes(v *column.Vector, r *pack.Reader, n int) {
	distinct := r.Uint()
	if distinct == 0 {
		c.readStrings(v, r, n)
		return
	}
	c.codes = readInts(c.codes[:0], r, n)
	c.dictionary.Reset()
	c.readStrings(&c.dictionary, r, int(min(distinct, uint64(n))))
	v.Ends = slices.Grow(v.Ends, n)
	v.Data = slices.Grow(v.Data, min(len(c.dictionary.Data)*n/max(1, c.dictionary.Len()), column.BatchBytes))
	for _, code := range c.codes {
		if r.Err() != nil || uint64(code) >= uint64(c.dictionary.Len()) {
			r.Fail()
			return
		}
		v.AppendBytes(c.dictionary.Bytes(int(code)))
	}
}

func (c *Codec) readStrings(v *column.Vector, r *pack.Reader, n int) {
	c.ints = readInts(c.ints[:0], r, n)
	var end uint64
	for _, length := range c.ints {
		end += uint64(uint32(length))
		v.Ends = append(v.Ends, uint32(end))
	}
	compressed, data := r.Bool(), r.Bytes()
	if !compressed {
		v.Data = append(v.Data, data...)
	} else if size, err := s2.DecodedLen(data); err == nil && uint64(size) == end {
		if v.Data, err = s2.Decode(v.Data[:cap(v.Data)], data); err != nil {
			r.Fail()
		}
	}
	if uint64(len(v.Data)) != end {
		r.Fail()
	}
}
