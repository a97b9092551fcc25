// Package snapshotfile keeps copies of an engine's state in files of the user's, from
// which a new engine of the same definition goes on. Recovery never needs them.
package snapshotfile

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"log/slog"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"

	"tocsin/engine/catalog"
	"tocsin/engine/committed"
	"tocsin/engine/replay"
	"tocsin/engine/spec"
	"tocsin/storage"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// A snapshot file is snapshotLine, then records: the header as JSON, the pieces
// of a checkpoint, and an empty one. A record is its length in four bytes, its
// data, and in four more the CRC-32C of the file up to there.
const (
	snapshotVersion = 2
	snapshotLine    = "tocsin snapshot format %d\n"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Header says whose state a file holds, and as of when.
type Header struct {
	Definition *spec.Definition `json:"definition"`
	Input      column.Schema    `json:"input"`
	// Database and Source identify the stream, and Offset is its next row.
	Database uint64 `json:"database"`
	Source   uint32 `json:"source"`
	Offset   int64  `json:"offset"`
	Wall     int64  `json:"wall"`
	Running  int64  `json:"running"`
	Down     int64  `json:"down"`
}

// NewHeader describes an engine's state before the row at offset, in the database with this identity.
func NewHeader(objects *catalog.Catalog, e *catalog.Engine, identity uint64, offset int64, now spec.Clock) Header {
	input := objects.TableByID(e.Source).Columns[:e.Width]
	return Header{e.Definition, input, identity, e.Source, offset, now.Wall, now.Running, now.Down}
}

// Options says where an engine's files go. Interval, in rows, is 0 if it has none.
type Options struct {
	dir      spec.Text
	Interval int64
}

// ReadOptions checks a definition's options for files.
func ReadOptions(def *spec.Definition) (o Options, err error) {
	o.dir = def.Option(spec.OptionSnapshotDir)
	o.Interval, err = def.WholeOption(spec.OptionSnapshotInterval, 1, 0)
	if err != nil || o.dir.Given() == (o.Interval > 0) {
		return o, err
	}
	given := o.dir
	if !given.Given() {
		given = def.Option(spec.OptionSnapshotInterval)
	}
	return o, spec.Refuse(given, "snapshot_dir and snapshot_interval go together").
		WithHint("Give both or neither. An engine recovers from a crash without them.")
}

// Files reads and writes snapshot files, one at a time.
type Files struct {
	FS  vfs.FS
	Log *slog.Logger
	mu  sync.Mutex
}

// CheckDirectory refuses options whose directory is not there.
func (f *Files) CheckDirectory(o Options) error {
	if o.Interval == 0 {
		return nil
	}
	if info, err := f.FS.Stat(o.dir.Value); err != nil || !info.IsDir() {
		return spec.Refuse(o.dir, "snapshot_dir %q is not a directory", o.dir.Value).WithHint("Create it on the server's machine.")
	}
	return nil
}

// base is the path of a definition's files, without their endings.
func (f *Files) base(def *spec.Definition) string {
	return f.FS.PathJoin(def.Option(spec.OptionSnapshotDir).Value, def.Name.Value)
}

// write writes an engine's file from the pieces that each visits. The
// commit stands whatever happens, so a fault is a warning.
func (f *Files) write(h Header, each func(visit func(piece []byte) error) error) []sqlerr.Notice {
	disk, name, base := f.FS, h.Definition.Name.Value, f.base(h.Definition)
	err := storage.WriteFile(disk, base+".tmp", func(file io.Writer) error {
		sum := crc32.New(castagnoli)
		w := io.MultiWriter(file, sum)
		record := func(data []byte) error {
			_, err := w.Write(append(binary.LittleEndian.AppendUint32(nil, uint32(len(data))), data...))
			return errors.Join(err, binary.Write(w, binary.LittleEndian, sum.Sum32()))
		}
		header, err := json.Marshal(h)
		_, written := fmt.Fprintf(w, snapshotLine, snapshotVersion)
		return errors.Join(err, written, record(header), each(func(piece []byte) error {
			if len(piece) == 0 {
				return nil
			}
			return record(piece)
		}), record(nil))
	})
	if err == nil {
		err = storage.Rename(disk, base+".snapshot", base+".old")
		if err == nil || errors.Is(err, fs.ErrNotExist) {
			err = storage.Rename(disk, base+".tmp", base+".snapshot")
		}
	}
	if err == nil {
		return nil
	}
	f.Log.Error("could not write a snapshot file", "engine", name, "error", err)
	return []sqlerr.Notice{sqlerr.Warningf("could not write the snapshot file of engine %q: %v", name, err)}
}

// CopyCheckpoint writes the file of the named engine from its last durable checkpoint.
func (f *Files) CopyCheckpoint(latest *committed.Latest, name string) []sqlerr.Notice {
	f.mu.Lock()
	defer f.mu.Unlock()
	s, err := latest.Acquire()
	if err != nil {
		return nil
	}
	defer s.Release()
	e := s.Catalog.Engines[name]
	if e == nil || !e.Definition.Option(spec.OptionSnapshotDir).Given() {
		return nil
	}
	p, unread := committed.ReadProgress(s.Snapshot)
	cp, err := replay.ReadCheckpoint(s.Snapshot, e.ID)
	return f.write(NewHeader(s.Catalog, e, p.Identity, cp.Offset, cp.Clock), func(visit func([]byte) error) error {
		return errors.Join(unread, err, cp.Each(s.Snapshot, e.ID, visit))
	})
}

// Save writes the file of an engine that nothing else uses any more.
func (f *Files) Save(h Header, engine spec.Engine) []sqlerr.Notice {
	const pieceSize = 128 << 10
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.write(h, func(visit func([]byte) error) (err error) {
		var piece []byte
		for saver, last := engine.Save(spec.WholeState), false; !last && err == nil; {
			piece, last = saver.Next(piece[:0], pieceSize)
			err = visit(piece)
		}
		return err
	})
}
