package format_test

import (
	"testing"

	"tocsin/sqlfront/query/format"
	"tocsin/sqlfront/query/value"
)

// The cases are from the table in PostgreSQL's manual. tests/dialect compares many more with the server.
func TestNumbers(t *testing.T) {
	for _, c := range [][3]string{
		{"-0.1", "99.99", "  -.10"}, {"-0.1", "FM90.99", "-0.1"}, {"12", "FM9990999.9", "0012."}, {"1485", "9G999", " 1,485"},
		{"-485", "999S", "485-"}, {"485", "999MI", "485 "}, {"-485", "9SG99", "4-85"}, {"-485", "999PR", "<485>"},
		{"482", "999th", " 482nd"}, {"12.45", "99V9", " 125"}, {"485.8", `"Pre:"999" Post:" .999`, "Pre: 485 Post: .800"},
	} {
		if got := format.ParseNumber(c[1]).Number(value.ParseNumber([]byte(c[0]))); got != c[2] {
			t.Errorf("%s as %s: %q, want %q", c[0], c[1], got, c[2])
		}
	}
}
