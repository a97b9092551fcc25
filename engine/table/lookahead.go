package table

import (
	"log/slog"

	"tocsin/engine/catalog"
	"tocsin/storage"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// lookahead decodes staged blocks one ahead of their reader.
type lookahead struct {
	log       *slog.Logger
	snapshot  *storage.Snapshot
	entries   []storage.Entry
	unpackers [2]*storage.Unpacker
	next      chan stagedBlock
}

func readAhead(s *Stager, t *catalog.Table, entries []storage.Entry) *lookahead {
	a := &lookahead{log: s.Logger, snapshot: s.Store.Snapshot(), entries: entries}
	for i := range a.unpackers {
		a.unpackers[i] = storage.NewUnpacker(t.Layout(), column.Everything(len(t.Columns)).Columns)
	}
	a.start(0)
	return a
}

func (a *lookahead) start(i int) {
	a.next = nil
	if i == len(a.entries) {
		return
	}
	done := make(chan stagedBlock, 1)
	a.next = done
	go func() {
		var result stagedBlock
		result.err = sqlerr.Protect(a.log, func() (err error) {
			result.rows, err = a.unpackers[i%2].Read(a.snapshot, &a.entries[i])
			return err
		})
		done <- result
	}()
}

// read returns block i, which is valid until the next call.
func (a *lookahead) read(i int) stagedBlock {
	result := <-a.next
	a.start(i + 1)
	return result
}

func (a *lookahead) close() {
	if a.next != nil {
		<-a.next
	}
	a.snapshot.Release()
}
