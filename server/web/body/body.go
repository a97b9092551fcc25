// Package body reads and unpacks the bodies of HTTP requests, within limits on their size, their
// pace and the memory of all together. It knows nothing of what they hold.
package body

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"golang.org/x/sync/semaphore"

	"tocsin/storage/sqlerr"
)

// The reasons for which a body is refused, besides those that are only a *sqlerr.Error.
var (
	ErrTooLarge = errors.New("too large")
	ErrTooSlow  = errors.New("too slow")
	ErrEncoding = errors.New("unknown encoding")
)

const (
	// A body must bring this many bytes in each Patience, and be whole after longest.
	leastProgress = 16 << 10
	longest       = 10 * time.Minute
	// usualMemory is for all the buffers that are pooled.
	usualMemory = 256 << 20
)

// pooledSizes are those of the buffers that are used again. A body moves to the next as it
// arrives, so that a length which is only announced takes no memory.
var pooledSizes = [...]int{4 << 10, 64 << 10, 256 << 10, 1 << 20, 4 << 20, 8 << 20}

// Reader reads the bodies of one server. Its methods may be called concurrently.
type Reader struct {
	limit    int
	patience time.Duration
	// Large bodies have their own memory, so that a few of them cannot keep the usual ones out.
	usual, large *semaphore.Weighted
	pools        [len(pooledSizes)]sync.Pool
	gzips        sync.Pool
}

// NewReader returns a reader of bodies of at most limit bytes, once unpacked.
func NewReader(limit int, patience time.Duration) *Reader {
	return &Reader{limit: limit, patience: patience, usual: semaphore.NewWeighted(usualMemory), large: semaphore.NewWeighted(3 * int64(limit+1))}
}

// Body is a request's content. It must be released.
type Body struct {
	// Bytes is valid until Release.
	Bytes []byte

	memory *semaphore.Weighted
	// pool is nil for a large body.
	pool *sync.Pool
}

// Release gives the memory back.
func (b *Body) Release() {
	b.memory.Release(int64(cap(b.Bytes)))
	if b.pool != nil {
		b.pool.Put(b)
	}
}

// take returns an empty body with room for size bytes or more.
func (r *Reader) take(size int) (*Body, error) {
	memory, pool := r.large, (*sync.Pool)(nil)
	for i, pooled := range pooledSizes {
		if size <= pooled {
			memory, pool, size = r.usual, &r.pools[i], pooled
			break
		}
	}
	if !memory.TryAcquire(int64(size)) {
		return nil, sqlerr.New(sqlerr.InsufficientResources, "the requests under way take all the memory that is set aside for them").
			WithHint("Send it again in a moment.")
	}
	if pool != nil {
		if b, ok := pool.Get().(*Body); ok {
			b.Bytes = b.Bytes[:0]
			return b, nil
		}
	}
	return &Body{Bytes: make([]byte, 0, size), memory: memory, pool: pool}, nil
}

func (r *Reader) errTooLarge() error {
	return errors.Join(ErrTooLarge, sqlerr.New(sqlerr.ProgramLimitExceeded, "the body is longer than the limit of %d bytes, unpacked", r.limit).
		WithHint("Send it in parts, or raise --max-message."))
}

// Read returns the whole body, unpacked as Content-Encoding says, or else as encoding does.
func (r *Reader) Read(w http.ResponseWriter, request *http.Request, encoding string) (*Body, error) {
	if request.ContentLength > int64(r.limit) {
		return nil, r.errTooLarge()
	}
	if given := request.Header.Get("Content-Encoding"); given != "" {
		encoding = strings.ToLower(given)
	}
	control := http.NewResponseController(w)
	// Packing makes some bodies a little longer.
	in := &paced{Reader: request.Body, control: control, patience: r.patience, end: time.Now().Add(longest), left: r.limit + 1<<10}
	b, err := r.unpack(in, encoding)
	if _, refused := errors.AsType[*sqlerr.Error](err); refused {
		return nil, err
	}
	switch {
	case err == nil:
		_ = control.SetReadDeadline(time.Time{}) // or the server would take the client for lost
		return b, nil
	case errors.Is(err, ErrTooLarge):
		return nil, r.errTooLarge()
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, errors.Join(ErrTooSlow, sqlerr.New(sqlerr.ConnectionFailure, "the body came too slowly").
			WithHint("Send at least %d kB in every %v, and all within %v.", leastProgress>>10, r.patience, longest))
	}
	return nil, sqlerr.New(sqlerr.ProtocolViolation, "the body cannot be read: %v", err).
		WithHint("Check that it is whole, and packed as Content-Encoding says.")
}

func (r *Reader) unpack(in io.Reader, encoding string) (*Body, error) {
	switch encoding {
	case "", "identity":
		return r.readAll(in)
	case "gzip", "x-gzip":
		return r.gunzip(in)
	case "snappy":
		return r.unsnap(in)
	}
	return nil, errors.Join(ErrEncoding, sqlerr.New(sqlerr.FeatureNotSupported, "the Content-Encoding %.100q is not supported", encoding).
		WithHint("Use gzip, snappy or none."))
}

func (r *Reader) readAll(in io.Reader) (*Body, error) {
	b, err := r.take(0)
	for err == nil {
		var n int
		n, err = in.Read(b.Bytes[len(b.Bytes):cap(b.Bytes)])
		b.Bytes = b.Bytes[:len(b.Bytes)+n]
		switch {
		case len(b.Bytes) > r.limit:
			err = ErrTooLarge
		case errors.Is(err, io.EOF):
			return b, nil
		case err == nil && len(b.Bytes) == cap(b.Bytes):
			b, err = r.enlarge(b)
		}
	}
	if b != nil {
		b.Release()
	}
	return nil, err
}

// enlarge releases b, even if it fails.
func (r *Reader) enlarge(b *Body) (*Body, error) {
	defer b.Release()
	size := 2 * cap(b.Bytes)
	if size >= r.limit {
		size = r.limit + 1 // which shows a body that is too large
	}
	larger, err := r.take(size)
	if err == nil {
		larger.Bytes = append(larger.Bytes, b.Bytes...)
	}
	return larger, err
}

func (r *Reader) gunzip(in io.Reader) (*Body, error) {
	unpacker, ok := r.gzips.Get().(*gzip.Reader)
	if !ok {
		unpacker = new(gzip.Reader)
	}
	defer func() {
		_ = unpacker.Reset(bytes.NewReader(nil)) // lets go of the request
		r.gzips.Put(unpacker)
	}()
	if err := unpacker.Reset(in); err != nil {
		return nil, err
	}
	return r.readAll(unpacker)
}

// unsnap reads Snappy's block format, which starts with the unpacked length.
func (r *Reader) unsnap(in io.Reader) (*Body, error) {
	packed, err := r.readAll(in)
	if err != nil {
		return nil, err
	}
	defer packed.Release()
	size, err := s2.DecodedLen(packed.Bytes)
	if err != nil {
		return nil, err
	} else if size > r.limit {
		return nil, ErrTooLarge
	}
	b, err := r.take(size)
	if err != nil {
		return nil, err
	}
	b.Bytes = b.Bytes[:size]
	if _, err := s2.Decode(b.Bytes, packed.Bytes); err != nil {
		b.Release()
		return nil, err
	}
	return b, nil
}

// paced reads a body as it is sent, and gives up on one that trickles or has no end.
type paced struct {
	io.Reader
	control  *http.ResponseController
	patience time.Duration
	end      time.Time
	// owed is the number of bytes that must come before the deadline moves, and left the most that may still come.
	owed, left int
}

func (p *paced) Read(b []byte) (int, error) {
	if p.owed <= 0 {
		now := time.Now()
		_ = p.control.SetReadDeadline(now.Add(min(p.patience, p.end.Sub(now)))) // a closed connection fails the read
		p.owed = leastProgress
	}
	n, err := p.Reader.Read(b)
	p.owed, p.left = p.owed-n, p.left-n
	if p.left < 0 {
		return n, ErrTooLarge
	}
	return n, err
}
