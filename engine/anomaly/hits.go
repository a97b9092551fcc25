package anomaly

import (
	"iter"
	"math/bits"

	"tocsin/engine/expr"
	"tocsin/engine/keystate"
)

// hits marks which of some metrics need a look at each row or window of a chunk.
// Nearly all are false nearly always, and those cost no more than their marking.
type hits struct {
	metrics []*metric
	// always is set if every metric needs a look everywhere, as in a trace.
	always bool
	// any is set for each row that has a mark, and words has a bit for each of its
	// metrics. Both are left clear by drain.
	any   []bool
	words []uint64
}

// number records each metric's place.
func (h *hits) number() {
	for place, m := range h.metrics {
		m.place = place
	}
}

func (h *hits) stride() int { return (len(h.metrics) + 63) / 64 }

// find evaluates the metrics, and marks where they are true. leftOver says that
// the last chunk may have been given up with marks in it.
func (h *hits) find(frame *expr.Frame, leftOver bool) {
	if leftOver {
		clear(h.any)
		clear(h.words)
	}
	n := frame.Len()
	if n == 0 {
		return
	}
	h.any, h.words = keystate.Extend(h.any, n), keystate.Extend(h.words, n*h.stride())
	for place, m := range h.metrics {
		if h.always {
			for row := range n {
				h.mark(row, place)
			}
			continue
		}
		values := frame.Value(m.holds.Expression).Ints[:n]
		row := 0
		for ; row+8 <= n; row += 8 {
			if v := (*[8]int64)(values[row:]); v[0]|v[1]|v[2]|v[3]|v[4]|v[5]|v[6]|v[7] != 0 {
				h.markTrue(row, v[:], place)
			}
		}
		h.markTrue(row, values[row:], place)
	}
}

func (h *hits) markTrue(first int, values []int64, place int) {
	for i, value := range values {
		if value != 0 {
			h.mark(first+i, place)
		}
	}
}

func (h *hits) mark(row, place int) {
	h.any[row] = true
	h.words[row*h.stride()+place/64] |= 1 << (uint(place) % 64)
}

// drain yields a row's marked metrics in order, and clears the marks.
func (h *hits) drain(row int) iter.Seq[*metric] {
	return func(yield func(*metric) bool) {
		h.any[row] = false
		words := h.words[row*h.stride():][:h.stride()]
		for i, word := range words {
			for words[i] = 0; word != 0; word &= word - 1 {
				if !yield(h.metrics[64*i+bits.TrailingZeros64(word)]) {
					return
				}
			}
		}
	}
}
