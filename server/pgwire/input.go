package pgwire

import (
	"encoding/binary"
	"io"
)

const (
	headerSize = 5
	// smallBuffer is what a connection starts with. One that fills it gets
	// largeBuffer, so that a bulk load takes few system calls.
	smallBuffer = 8 << 10
	largeBuffer = 256 << 10
)

// input cuts a byte stream into messages. pgproto3.Backend would do, except
// that it allocates whatever length a message claims, and cannot hand out a
// body in pieces.
//
// A failed call of header consumes nothing, so it may be repeated after a
// read deadline has interrupted it.
type input struct {
	from io.Reader
	buf  []byte
	r, w int // buf[r:w] is unread
	// filled says that the last read would have taken more, given room.
	filled bool
}

func (in *input) buffered() int { return in.w - in.r }

// need reads until n bytes are buffered. The buffer grows only as bytes really
// arrive, and shrinks again after a huge message.
func (in *input) need(n int) error {
	for in.buffered() < n {
		size := max(len(in.buf), smallBuffer)
		switch {
		case in.buffered() == size:
			size = max(min(4*size, n), largeBuffer)
		case n <= largeBuffer && (in.filled || size > largeBuffer):
			size = largeBuffer
		}
		unread := in.buf[in.r:in.w]
		if size != len(in.buf) {
			in.buf = make([]byte, size)
			in.r, in.w = 0, copy(in.buf, unread)
		} else if in.r > 0 {
			in.r, in.w = 0, copy(in.buf, unread)
		}
		got, err := in.from.Read(in.buf[in.w:])
		in.w += got
		in.filled = in.w == len(in.buf)
		if err != nil && in.buffered() < n {
			return err
		}
	}
	return nil
}

// next consumes n bytes, which are valid until the next call of any method.
func (in *input) next(n int) ([]byte, error) {
	if err := in.need(n); err != nil {
		return nil, err
	}
	in.r += n
	return in.buf[in.r-n : in.r : in.r], nil
}

// header consumes a message's type and the length of its body, which the
// client may have made negative.
func (in *input) header() (kind byte, length int, err error) {
	b, err := in.next(headerSize)
	if err != nil {
		return 0, 0, err
	}
	return b[0], int(int32(binary.BigEndian.Uint32(b[1:]))) - 4, nil
}

// read consumes at least one byte into p. A large p is filled straight from
// the stream when nothing is buffered.
func (in *input) read(p []byte) (int, error) {
	if in.buffered() == 0 && len(p) >= 4*smallBuffer {
		return io.ReadAtLeast(in.from, p, 1)
	}
	if err := in.need(1); err != nil {
		return 0, err
	}
	n := copy(p, in.buf[in.r:in.w])
	in.r += n
	return n, nil
}

// discard consumes n bytes without keeping them.
func (in *input) discard(n int) error {
	for n > 0 {
		if err := in.need(1); err != nil {
			return err
		}
		step := min(n, in.buffered())
		in.r += step
		n -= step
	}
	return nil
}
