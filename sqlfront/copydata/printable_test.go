package copydata

import (
	"bytes"
	"testing"
)

func TestPrintableLengthStopsAtEveryOtherByte(t *testing.T) {
	for c := range 256 {
		for at := range 16 {
			text, want := bytes.Repeat([]byte("-!#~"), 4), 16
			if text[at] = byte(c); c < ' ' || c > 0x7f || c == ',' || c == '"' {
				want = at
			}
			if got := printableLength(text, ',', '"'); got != want {
				t.Fatalf("%q: got %d, want %d", text, got, want)
			}
		}
	}
}
