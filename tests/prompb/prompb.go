// Package prompb writes the messages of Prometheus remote write 1.0, for tests. A WriteRequest is
// any number of Series, one after another.
package prompb

import (
	"math"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// Field is a field that holds a message or a string.
func Field(number protowire.Number, content []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), content)
}

// Series takes the results of Labels and Sample.
func Series(parts ...[]byte) []byte { return Field(1, slices.Concat(parts...)) }

// Labels takes names and values in turn.
func Labels(pairs ...string) (b []byte) {
	for pair := range slices.Chunk(pairs, 2) {
		b = append(b, Field(1, append(Field(1, []byte(pair[0])), Field(2, []byte(pair[1]))...))...)
	}
	return b
}

// Sample is a value at a time in milliseconds.
func Sample(millis int64, value float64) []byte {
	b := protowire.AppendFixed64(protowire.AppendTag(nil, 1, protowire.Fixed64Type), math.Float64bits(value))
	return Field(2, protowire.AppendVarint(protowire.AppendTag(b, 2, protowire.VarintType), uint64(millis)))
}
