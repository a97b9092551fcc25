package remotewrite

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"hash/maphash"
	"slices"
	"sync"

	"google.golang.org/protobuf/encoding/protowire"

	"tocsin/storage/column"
)

// maxLabelBytes bounds the labels of a series, as they are sent. Each of its samples repeats them.
const maxLabelBytes = 64 << 10

// series is a metric's name, and its other labels as jsonb.
type series struct{ name, labels string }

// text is enough of a series to know it by.
func (s series) text() []byte { return fmt.Appendf(nil, "%.200s %.1000s", s.name, s.labels) }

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
	entries map[uint64]entry
	size    int
}

// entry has a series' labels as they were sent, then its name, and then its other labels, in one piece of memory.
type entry struct {
	text          string
	name, decoded uint32
}

func (e entry) series() series { return series{e.text[e.name:e.decoded], e.text[e.decoded:]} }

func (e entry) size() int { return len(e.text) + 64 }

var seed = maphash.MakeSeed()

func (c *Cache) find(sent []byte, r *labelReader) (series, error) {
	hash := maphash.Bytes(seed, sent)
	s := &c.shards[hash%shardCount]
	s.mu.Lock()
	e, known := s.entries[hash]
	s.mu.Unlock()
	if known && e.text[:e.name] == string(sent) {
		return e.series(), nil
	}
	e, err := r.read(sent)
	if err != nil {
		return series{}, err
	}
	s.add(hash, e)
	return e.series(), nil
}

// add makes room at random: series come round in turn, so the oldest is the next to be needed.
func (s *shard) add(hash uint64, e entry) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.entries == nil {
		s.entries = map[uint64]entry{}
	}
	if old, ok := s.entries[hash]; ok {
		s.size -= old.size()
	}
	s.entries[hash] = e
	s.size += e.size()
	for other, old := range s.entries {
		if s.size <= shardBytes {
			break
		}
		delete(s.entries, other)
		s.size -= old.size()
	}
}

// labelReader keeps the memory that decoding labels takes.
type labelReader struct {
	labels []label
	text   []byte
}

type label struct{ name, value []byte }

func (r *labelReader) read(sent []byte) (entry, error) {
	if len(sent) > maxLabelBytes {
		return entry{}, fmt.Errorf("its labels have more than %d kB", maxLabelBytes>>10)
	}
	if err := r.split(sent); err != nil {
		return entry{}, err
	}
	// This is the order of jsonb.
	slices.SortFunc(r.labels, func(a, b label) int { return cmp.Or(len(a.name)-len(b.name), bytes.Compare(a.name, b.name)) })
	for i, l := range r.labels {
		if i > 0 && bytes.Equal(l.name, r.labels[i-1].name) {
			return entry{}, fmt.Errorf("it has the label %q twice", column.Excerpt(l.name))
		}
	}
	place := slices.IndexFunc(r.labels, func(l label) bool { return string(l.name) == "__name__" })
	if place < 0 {
		return entry{}, errors.New("it has no label __name__")
	}
	b := append(append(r.text[:0], sent...), r.labels[place].value...)
	e := entry{name: uint32(len(sent)), decoded: uint32(len(b))}
	b = append(b, '{')
	for i, l := range slices.Delete(r.labels, place, place+1) {
		if i > 0 {
			b = append(b, ", "...)
		}
		b = column.AppendJSONString(append(column.AppendJSONString(b, l.name), ": "...), l.value)
	}
	r.text = append(b, '}')
	e.text = string(r.text)
	return e, nil
}

// split leaves out the labels with an empty value, which to Prometheus are not there.
func (r *labelReader) split(sent []byte) error {
	r.labels = r.labels[:0]
	for len(sent) > 0 {
		number, _, message, rest, _ := field(sent) // nextSeries has checked it
		if sent = rest; number != seriesLabel {
			continue
		}
		var l label
		for len(message) > 0 {
			number, kind, content, rest, ok := field(message)
			switch message = rest; {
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
