package cast_test

import (
	"testing"

	"tocsin/sqlfront/query/cast"
	"tocsin/sqlfront/query/value"
)

// PostgreSQL's manual: a numeric rounds a half away from zero, and a float to even.
func TestHalves(t *testing.T) {
	codec := &value.Codec{}
	numeric, float := cast.Convert(codec, value.Numeric, value.Int4, value.String("2.5")), cast.Convert(codec, value.Float8, value.Int4, value.Float(2.5))
	if numeric.Int != 3 || float.Int != 2 {
		t.Errorf("2.5 became %d as a numeric and %d as a float", numeric.Int, float.Int)
	}
}

func TestCommon(t *testing.T) {
	if common, clash := cast.Common([]*value.Type{value.Int2, value.Unknown, value.Float4, value.Int8}); common != value.Float4 || clash >= 0 {
		t.Errorf("the numbers have the type %s, and clash at %d", common.Title, clash)
	}
	if _, clash := cast.Common([]*value.Type{value.Int4, value.Text}); clash != 1 {
		t.Errorf("integer and text clash at %d", clash)
	}
}
