package pgwire

import (
	"bytes"
	"errors"
	"io"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"
)

func TestAClaimedLengthIsNotAllocated(t *testing.T) {
	for _, sent := range []int{0, 100, 20_000, 3 << 20} {
		in := input{from: bytes.NewReader(make([]byte, sent))}
		if _, err := in.next(DefaultMaxMessage); !errors.Is(err, io.EOF) {
			t.Fatal(err)
		}
		if len(in.buf) > max(4*sent, largeBuffer) {
			t.Errorf("%d bytes of a message took %d", sent, len(in.buf))
		}
	}
}

func TestAHugeMessageIsNotKept(t *testing.T) {
	in := input{from: bytes.NewReader(make([]byte, 8<<20+headerSize))}
	if _, err := in.next(8 << 20); err != nil {
		t.Fatal(err)
	}
	if _, _, err := in.header(); err != nil || len(in.buf) > largeBuffer {
		t.Errorf("the buffer has %d bytes; %v", len(in.buf), err)
	}
}

func TestInputKeepsTheOrderOfBytes(t *testing.T) {
	stream := make([]byte, 8<<20)
	for i := range stream {
		stream[i] = byte(i % 251)
	}
	rapid.Check(t, func(t *rapid.T) {
		in, rest := input{from: bytes.NewReader(stream)}, stream
		if rapid.Bool().Draw(t, "short reads") {
			in.from = iotest.HalfReader(in.from)
		}
		for _, n := range rapid.SliceOfN(rapid.IntRange(1, 3*largeBuffer), 1, 10).Draw(t, "sizes") {
			var got []byte
			var err error
			switch rapid.IntRange(0, 2).Draw(t, "way") {
			case 0:
				got, err = in.next(n)
			case 1:
				got = make([]byte, n)
				n, err = in.read(got)
				got = got[:n]
			case 2:
				got, err = rest[:n], in.discard(n)
			}
			if err != nil || !bytes.Equal(got, rest[:n]) {
				t.Fatalf("wrong bytes at %d; %v", len(stream)-len(rest), err)
			}
			rest = rest[n:]
		}
	})
}
