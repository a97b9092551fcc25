package pipeline

import (
	"errors"
	"slices"
	"sync"
	"testing"
	"time"
)

var errDisk, errUnsent = errors.New("disk"), errors.New("unsent")

// disk holds each sync until it is given that one's outcome.
type disk struct {
	syncing   chan []int
	outcome   chan error
	published []int
}

func (d *disk) Seal(b *[]int)      { *b = append(*b, 0) }
func (d *disk) Publish(b *[]int)   { d.published = append(d.published, *b...) }
func (d *disk) Unsent(error) error { return errUnsent }
func (d *disk) Sync(b *[]int) error {
	d.syncing <- *b
	return <-d.outcome
}

func TestWritersShareASyncAndItsOutcome(t *testing.T) {
	d := &disk{syncing: make(chan []int), outcome: make(chan error)}
	p := New[[]int](d)
	var writers sync.WaitGroup
	write := func(n int, want error) *Group[[]int] {
		g := p.Join(func(b *[]int) { *b = append(*b, n) })
		writers.Go(func() {
			if err := g.Wait(); !errors.Is(err, want) {
				t.Errorf("writer %d got %v, not %v", n, err, want)
			}
		})
		return g
	}
	expectSync := func(want ...int) {
		if got := <-d.syncing; !slices.Equal(got, want) {
			t.Errorf("%v is synced, not %v", got, want)
		}
	}
	first := write(1, nil)
	expectSync(1, 0)
	write(2, errDisk)
	write(3, errDisk)
	if first.Done() || len(d.published) > 0 || p.SyncingFor(time.Now().Add(time.Hour)) < time.Hour {
		t.Error("a group that is being synced counts as done")
	}
	d.outcome <- nil
	expectSync(2, 3, 0)
	write(4, errUnsent)
	d.outcome <- errDisk
	writers.Wait()
	write(5, errUnsent)
	writers.Wait()
	if !slices.Equal(d.published, []int{1, 0}) || p.SyncingFor(time.Now()) != 0 {
		t.Errorf("%v is published", d.published)
	}
}
