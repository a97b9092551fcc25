package body

import (
	"bytes"
	"errors"
	"io"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"

	"tocsin/storage/sqlerr"
)

func pack(t testing.TB, encoding string, content []byte) []byte {
	switch encoding {
	case "snappy":
		return snappy.Encode(nil, content)
	case "gzip":
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		if _, err := w.Write(content); err != nil || w.Close() != nil {
			t.Fatal(err)
		}
		return packed.Bytes()
	}
	return content
}

// read announces no length.
func read(r *Reader, encoding string, sent []byte) (*Body, error) {
	request := httptest.NewRequest("POST", "/", io.MultiReader(bytes.NewReader(sent)))
	request.Header.Set("Content-Encoding", encoding)
	return r.Read(httptest.NewRecorder(), request, "")
}

func expectNothingHeld(t *testing.T, r *Reader) {
	t.Helper()
	if !r.usual.TryAcquire(usualMemory) || !r.large.TryAcquire(3*int64(r.limit+1)) {
		t.Error("memory was not given back")
	}
}

func TestTheLimitIsOnTheUnpackedSize(t *testing.T) {
	for _, limit := range []int{100, 4 << 10, 9 << 20} {
		r, content := NewReader(limit, time.Minute), bytes.Repeat([]byte("0123456"), limit/7+1)
		for _, encoding := range []string{"", "gzip", "snappy"} {
			b, err := read(r, encoding, pack(t, encoding, content[:limit]))
			if err != nil || !bytes.Equal(b.Bytes, content[:limit]) {
				t.Fatalf("%d bytes in %q were misread: %v", limit, encoding, err)
			}
			b.Release()
			if _, err := read(r, encoding, pack(t, encoding, content[:limit+1])); !errors.Is(err, ErrTooLarge) {
				t.Errorf("%d bytes in %q gave %v", limit+1, encoding, err)
			}
		}
		expectNothingHeld(t, r)
	}
}

func TestDamagedAndEndlessBodies(t *testing.T) {
	r := NewReader(1000, time.Minute)
	for _, encoding := range []string{"gzip", "snappy"} {
		packed := pack(t, encoding, []byte(strings.Repeat("abc", 100)))
		if _, err := read(r, encoding, packed[:len(packed)-1]); !sqlerr.Is(err, sqlerr.ProtocolViolation) {
			t.Errorf("a cut body in %s gave %v", encoding, err)
		}
	}
	if _, err := read(r, "gzip", bytes.Repeat(pack(t, "gzip", nil), 1000)); !errors.Is(err, ErrTooLarge) {
		t.Errorf("gzip that goes on without giving anything gave %v", err)
	}
	if _, err := read(r, "zstd", nil); !errors.Is(err, ErrEncoding) {
		t.Errorf("zstd gave %v", err)
	}
	expectNothingHeld(t, r)
}

func TestLargeBodiesLeaveRoomForUsualOnes(t *testing.T) {
	r := NewReader(9<<20, time.Minute)
	large := snappy.Encode(nil, make([]byte, 9<<20))
	for i := range 4 {
		if _, err := read(r, "snappy", large); sqlerr.Is(err, sqlerr.InsufficientResources) != (i == 3) {
			t.Errorf("large body %d gave %v", i, err)
		}
	}
	if _, err := read(r, "", make([]byte, 1<<20)); err != nil {
		t.Error(err)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(pack(f, "gzip", []byte("a a a a a")))
	f.Add(pack(f, "snappy", []byte("a a a a a")))
	f.Fuzz(func(t *testing.T, sent []byte) {
		r := NewReader(5000, time.Minute)
		for _, encoding := range []string{"gzip", "snappy"} {
			if b, err := read(r, encoding, sent); err == nil {
				if len(b.Bytes) > r.limit {
					t.Errorf("%s gave %d bytes", encoding, len(b.Bytes))
				}
				b.Release()
			}
		}
		expectNothingHeld(t, r)
	})
}
