package block

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"tocsin/storage/pack"
)

// Integers are divided by their common factor and stored in runs. A run holds
// either its values or their differences, whichever are closer together, as
// fixed-width distances from the least of them.
const (
	runLength = 128
	deltaFlag = 0x80
)

func appendInts(b []byte, values []int64) []byte {
	factor := commonFactor(values)
	b = pack.Int(b, factor)
	if len(values) == 1 { // as below, without clearing the arrays
		return pack.Int(append(b, 0), values[0]/factor)
	}
	var scaled, deltas [runLength]int64
	var previous int64
	for run := range slices.Chunk(values, runLength) {
		if factor > 1 {
			run = divide(scaled[:len(run)], run, factor)
		}
		diffs := deltas[:len(run)]
		lo, hi := run[0], run[0]
		dlo, dhi := run[0]-previous, run[0]-previous
		for i, v := range run {
			d := v - previous
			diffs[i], previous = d, v
			lo, hi, dlo, dhi = min(lo, v), max(hi, v), min(dlo, d), max(dhi, d)
		}
		width, header := bits.Len64(uint64(hi-lo)), 0
		if w := bits.Len64(uint64(dhi - dlo)); w < width {
			run, lo, width, header = diffs, dlo, w, deltaFlag
		}
		b = pack.Int(append(b, byte(header|width)), lo)
		b = appendBits(b, run, lo, uint(width))
	}
	return b
}

// commonFactor finds the unit of timestamps that are whole seconds or
// milliseconds. The divisors are constants so that no division is run.
func commonFactor(values []int64) int64 {
	switch {
	case !slices.ContainsFunc(values, func(v int64) bool { return v%1e6 != 0 }):
		return 1e6
	case !slices.ContainsFunc(values, func(v int64) bool { return v%1e3 != 0 }):
		return 1e3
	}
	return 1
}

func divide(dst, values []int64, factor int64) []int64 {
	for i, v := range values {
		if factor == 1e6 {
			dst[i] = v / 1e6
		} else {
			dst[i] = v / 1e3
		}
	}
	return dst
}

func appendBits(b []byte, run []int64, base int64, width uint) []byte {
	if width == 0 {
		return b
	}
	var word uint64
	var used uint
	for _, v := range run {
		u := uint64(v - base)
		word |= u << (used & 63)
		if used += width; used >= 64 {
			b = binary.LittleEndian.AppendUint64(b, word)
			used -= 64
			word = u >> (width - used)
		}
	}
	size := len(b) + int(used+7)/8
	return binary.LittleEndian.AppendUint64(b, word)[:size]
}

// readInts appends n values to dst.
func readInts(dst []int64, r *pack.Reader, n int) []int64 {
	factor := r.Int()
	base := len(dst)
	dst = slices.Grow(dst, n)[:base+n]
	var padded [runLength*8 + 16]byte
	var previous int64
	for run := range slices.Chunk(dst[base:], runLength) {
		header := r.Byte()
		least, width := r.Int(), uint(header&^deltaFlag)
		if width > 64 {
			r.Fail()
			return dst
		}
		copy(padded[:], r.Raw((len(run)*int(width)+7)/8))
		readBits(run, &padded, least, width)
		if header&deltaFlag != 0 {
			for i, d := range run {
				previous += d
				run[i] = previous
			}
		}
		previous = run[len(run)-1]
		if factor != 1 {
			for i := range run {
				run[i] *= factor
			}
		}
	}
	return dst
}

func readBits(run []int64, src *[runLength*8 + 16]byte, base int64, width uint) {
	if width == 0 {
		for i := range run {
			run[i] = base
		}
		return
	}
	mask := ^uint64(0) >> (64 - width)
	var at uint
	for i := range run {
		place := at >> 3 & (runLength*8 - 1)
		u := binary.LittleEndian.Uint64(src[place:]) >> (at & 7)
		if width > 57 {
			u |= uint64(src[place+8]) << (64 - at&7)
		}
		run[i] = base + int64(u&mask)
		at += width
	}
}
