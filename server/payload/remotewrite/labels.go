package remotewrite

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"hash/maphash"
	"slices"
	"sync"
	"sync/atomic"

	"google.golang.org/protobuf/encoding/protowire"

	"tocsin/storage/column"
)

// maxLabelBytes bounds the labels of a series, as they are sent. Each of its samples repeats them.
const maxLabelBytes = 64 << 10

// series is what a set of labels stands for. Its strings share one piece of memory.
type series struct {
	// sent is the labels as they were sent, and labels all but the name as jsonb.
	sent, name, labels string
	// plain is set if sent holds nothing between its labels, so that a reader may pass over it.
	plain bool
	// next is the series that last came after this one. A sender mostly keeps its order.
	next atomic.Pointer[series]
}

// text is enough of a series to know it by.
func (s *series) text() []byte { return fmt.Appendf(nil, "%.200s %.1000s", s.name, s.labels) }

func (s *series) size() int { return len(s.sent) + len(s.name) + len(s.labels) + 96 }

const (
	shardCount = 64
	// A shard holds about so many bytes.
	shardBytes = 1 << 20
)

// Cache remembers what the labels of recent series stand for. The zero value is empty. Decoders may share it.
type Cache struct {
	shards [shardCount]shard
}

type shard struct {
	mu      sync.Mutex
	entries map[uint64]*series
	size    int
}

var seed = maphash.MakeSeed()

func (c *Cache) find(sent []byte, r *labelReader) (*series, error) {
	hash := maphash.Bytes(seed, sent)
	s := &c.shards[hash%shardCount]
	s.mu.Lock()
	e, known := s.entries[hash]
	s.mu.Unlock()
	if known && e.sent == string(sent) {
		return e, nil
	}
	e, err := r.read(sent)
	if err != nil {
		return nil, err
	}
	s.add(hash, e)
	return e, nil
}

// add makes room at random: series come round in turn, so the oldest is the next to be needed.
func (s *shard) add(hash uint64, e *series) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.entries == nil {
		s.entries = map[uint64]*series{}
	}
	s.forget(hash)
	s.entries[hash] = e
	s.size += e.size()
	for other := range s.entries {
		if s.size <= shardBytes {
			break
		}
		s.forget(other)
	}
}

func (s *shard) forget(hash uint64) {
	if old := s.entries[hash]; old != nil {
		delete(s.entries, hash)
		s.size -= old.size()
		old.next.Store(forgotten)
	}
}

// forgotten is for good the next of a series that has left the cache, so that no chain of such stays in memory.
var forgotten = new(series)

// follow notes that next has come after s.
func (s *series) follow(next *series) {
	if old := s.next.Load(); old != forgotten {
		s.next.CompareAndSwap(old, next)
	}
}

// labelReader keeps the memory that decoding labels takes.
type labelReader struct {
	labels []label
	text   []byte
	plain  bool
}

type label struct{ name, value []byte }

func (r *labelReader) read(sent []byte) (*series, error) {
	if len(sent) > maxLabelBytes {
		return nil, fmt.Errorf("its labels have more than %d kB", maxLabelBytes>>10)
	}
	if err := r.split(sent); err != nil {
		return nil, err
	}
	// This is the order of jsonb.
	slices.SortFunc(r.labels, func(a, b label) int { return cmp.Or(len(a.name)-len(b.name), bytes.Compare(a.name, b.name)) })
	for i, l := range r.labels {
		if i > 0 && bytes.Equal(l.name, r.labels[i-1].name) {
			return nil, fmt.Errorf("it has the label %q twice", column.Excerpt(l.name))
		}
	}
	place := slices.IndexFunc(r.labels, func(l label) bool { return string(l.name) == "__name__" })
	if place < 0 {
		return nil, errors.New("it has no label __name__")
	}
	b := append(append(r.text[:0], sent...), r.labels[place].value...)
	named := len(b)
	b = append(b, '{')
	for i, l := range slices.Delete(r.labels, place, place+1) {
		if i > 0 {
			b = append(b, ", "...)
		}
		b = column.AppendJSONString(append(column.AppendJSONString(b, l.name), ": "...), l.value)
	}
	r.text = append(b, '}')
	text := string(r.text)
	return &series{sent: text[:len(sent)], name: text[len(sent):named], labels: text[named:], plain: r.plain}, nil
}

// split leaves out the labels with an empty value, which to Prometheus are not there.
func (r *labelReader) split(sent []byte) error {
	r.labels, r.plain = r.labels[:0], true
	for len(sent) > 0 {
		number, _, message, rest, _ := field(sent) // nextSeries has checked it
		sent = rest
		if number != seriesLabel {
			r.plain = false
			continue
		}
		var l label
		for len(message) > 0 {
			number, kind, content, rest, ok := field(message)
			message = rest
			switch {
			case !ok || number <= labelValue && kind != protowire.BytesType:
				return malformed()
			case number == labelName:
				l.name = content
			case number == labelValue:
				l.value = content
			}
		}
		if err := cmp.Or(column.CheckEncoding(l.name), column.CheckEncoding(l.value)); err != nil {
			return err
		}
		if len(l.value) > 0 {
			r.labels = append(r.labels, l)
		}
	}
	return nil
}
