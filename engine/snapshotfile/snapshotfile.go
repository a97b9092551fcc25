package engine

import (
	"bufio"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"slices"
	"strings"

	"tocsin/engine/spec"
	"tocsin/storage"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// A snapshot file is snapshotLine, then records: the header as JSON, the pieces
// of a checkpoint, and an empty one. A record is its length in four bytes, its
// data, and in four more the CRC-32C of the file up to there.
const (
	snapshotVersion = 1
	snapshotLine    = "tocsin snapshot format %d\n"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

type snapshotHeader struct {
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

// snapshotOptions says where an engine's files go. interval is 0 if it has none.
type snapshotOptions struct {
	dir      spec.Text
	interval int64
	// loaded is set once a file has been read.
	loaded bool
}

func readSnapshotOptions(def *spec.Definition) (o snapshotOptions, err error) {
	o.dir = def.Option(spec.OptionSnapshotDir)
	if o.interval, err = wholeOption(def, spec.OptionSnapshotInterval, 1, 0); err == nil && o.dir.Given() != (o.interval > 0) {
		given := o.dir
		if !given.Given() {
			given = def.Option(spec.OptionSnapshotInterval)
		}
		err = errOption(given, "snapshot_dir and snapshot_interval go together").
			WithHint("Give both or neither. An engine recovers from a crash without them.")
	}
	return o, err
}

func (o snapshotOptions) checkDirectory(db *DB) error {
	if o.interval == 0 {
		return nil
	}
	if info, err := db.options.FS.Stat(o.dir.Value); err != nil || !info.IsDir() {
		return errOption(o.dir, "snapshot_dir %q is not a directory", o.dir.Value).WithHint("Create it on the server's machine.")
	}
	return nil
}

// writeSnapshot writes an engine's file from the pieces that each visits. The
// commit stands whatever happens, so a fault is a warning.
func (db *DB) writeSnapshot(h snapshotHeader, each func(visit func(piece []byte) error) error) Notices {
	disk, name := db.options.FS, h.Definition.Name.Value
	base := disk.PathJoin(h.Definition.Option(spec.OptionSnapshotDir).Value, name)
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
		if err = storage.Rename(disk, base+".snapshot", base+".old"); err == nil || errors.Is(err, fs.ErrNotExist) {
			err = storage.Rename(disk, base+".tmp", base+".snapshot")
		}
	}
	if err == nil {
		return nil
	}
	db.log.Error("could not write a snapshot file", "engine", name, "error", err)
	return Notices{sqlerr.Warningf("could not write the snapshot file of engine %q: %v", name, err)}
}

func newSnapshotHeader(catalog *Catalog, e *Engine, identity uint64, offset int64, now spec.Clock) snapshotHeader {
	input := catalog.tablesByID[e.Source].Columns[:e.Width]
	return snapshotHeader{e.Definition, input, identity, e.Source, offset, now.Wall, now.Running, now.Down}
}

// snapshotEngine copies an engine's last durable checkpoint to its file.
func (db *DB) snapshotEngine(name string) Notices {
	db.snapshotFiles.Lock()
	defer db.snapshotFiles.Unlock()
	s, err := db.acquire()
	if err != nil {
		return nil
	}
	defer s.Release()
	e := s.catalog.Engines[name]
	if e == nil || !e.Definition.Option(spec.OptionSnapshotDir).Given() {
		return nil
	}
	p, unread := readProgress(s.Snapshot)
	cp, err := readCheckpoint(s.Snapshot, e.ID)
	return db.writeSnapshot(newSnapshotHeader(s.catalog, e, p.identity, cp.offset, cp.clock), func(visit func([]byte) error) error {
		return errors.Join(unread, err, cp.each(s.Snapshot, e.ID, visit))
	})
}

// snapshotDropped has an engine's state written to its file once the drop is
// durable, when nothing else uses that state.
func (c *commit) snapshotDropped(in *instance) {
	db, header := c.db, newSnapshotHeader(c.catalog, in.Engine, c.progress.identity, in.next, c.now)
	c.request.after = append(c.request.after, func() Notices {
		db.snapshotFiles.Lock()
		defer db.snapshotFiles.Unlock()
		return db.writeSnapshot(header, func(visit func([]byte) error) (err error) {
			var piece []byte
			for saver, last := in.core.Save(), false; !last && err == nil; {
				piece, last = saver.Next(piece[:0], checkpointPiece)
				err = visit(piece)
			}
			return err
		})
	})
}

// noteDropped records how far an engine got, if a file may bring it back.
func (c *commit) noteDropped(in *instance) error {
	dropped := &droppedEngine{Name: in.Name(), Source: in.Source, Offset: in.next, Clock: c.now}
	switch earlier := c.catalog.dropped[in.Name()]; {
	case earlier != nil:
		dropped.ID = earlier.ID
	case in.files.interval > 0:
		dropped.ID = c.newID()
	default:
		return nil
	}
	return c.put(object{Dropped: dropped})
}

// readSnapshot loads a file into a new engine. Damage is any error but a refusal.
func (n *creation) readSnapshot(path string) (h snapshotHeader, core spec.Engine, refusal, damage error) {
	file, err := n.leader.db.options.FS.Open(path)
	if err != nil {
		return h, nil, nil, err
	}
	defer file.Close()
	sum := crc32.New(castagnoli)
	r := io.TeeReader(bufio.NewReader(file), sum)
	var version int
	if _, err := fmt.Fscanf(r, snapshotLine, &version); err != nil {
		return h, nil, nil, errors.New("it is not a snapshot file")
	}
	if version > snapshotVersion {
		return h, nil, sqlerr.New(sqlerr.FeatureNotSupported, "snapshot file %q has format %d, and this tocsin reads formats up to %d",
			path, version, snapshotVersion).WithHint("Run the newer tocsin that wrote it, or remove the file."), nil
	}
	record := func() ([]byte, error) {
		var length, stored uint32
		short := binary.Read(r, binary.LittleEndian, &length)
		data, err := io.ReadAll(io.LimitReader(r, int64(length)))
		computed := sum.Sum32()
		if errors.Join(short, err, binary.Read(r, binary.LittleEndian, &stored)) != nil || stored != computed {
			return nil, errors.New("it is cut short, or its checksum is wrong")
		}
		return data, nil
	}
	data, err := record()
	if err == nil {
		err = json.Unmarshal(data, &h)
	}
	if err != nil {
		return h, nil, nil, err
	}
	if difference := differ(&h, n.def, n.source.Columns); difference != "" {
		return h, nil, errOption(n.files.dir, "snapshot file %q is of a different definition: %s", path, difference).
			WithHint("Create the engine as it was and then replace it, or remove its files to start afresh."), nil
	}
	if core, _, refusal = build(n.def, n.source.Columns); refusal != nil {
		return h, nil, refusal, nil
	}
	for data, err = record(); err == nil && len(data) > 0; data, err = record() {
		if err := core.Load(data); err != nil {
			return h, nil, nil, err
		}
	}
	return h, core, nil, err
}

// differ names the first thing in which a snapshot's engine differs from def.
func differ(h *snapshotHeader, def *spec.Definition, input column.Schema) string {
	saved, wanted := describeDefinition(h.Definition), describeDefinition(def)
	for i := range saved {
		if saved[i] != wanted[i] {
			return fmt.Sprintf("it has %s, not %s", saved[i], wanted[i])
		}
	}
	for _, c := range h.Input {
		if place := input.Index(c.Name); place >= 0 && input[place].Type != c.Type {
			return fmt.Sprintf("its column %q is %s, not %s", c.Name, c.Type, input[place].Type)
		}
	}
	return ""
}

// describeDefinition spells out the clauses that an engine's state depends on.
func describeDefinition(def *spec.Definition) []string {
	var keys, metrics, options []string
	for _, key := range def.Keys {
		keys = append(keys, key.Value)
	}
	for _, m := range def.Metrics {
		text := m.Expression.Value
		for i, clause := range []spec.Text{m.For, m.Until, m.Cooldown, m.Label} {
			if clause.Given() {
				text += []string{" FOR ", " UNTIL ", " COOLDOWN ", " AS "}[i] + clause.Value
			}
		}
		metrics = append(metrics, strings.Join(strings.Fields(text), " "))
	}
	for _, o := range def.Options {
		if !slices.Contains(spec.HostOptions, o.Name.Value) {
			options = append(options, o.Name.Value+" = "+o.Value.Value)
		}
	}
	slices.Sort(options)
	list := func(clause string, items ...string) string { return clause + " (" + strings.Join(items, ", ") + ")" }
	return []string{
		list("the kind", string(def.Kind)), list("TIME", def.Time.Value), list("KEY", keys...), list("WINDOW", def.Window.Value),
		list("STEP", def.Step.Value), list("METRICS", metrics...), list("WITH", options...),
	}
}

// findSnapshot loads the newest file that is whole, if there is any file.
func (n *creation) findSnapshot() (h snapshotHeader, core spec.Engine, err error) {
	base := n.leader.db.options.FS.PathJoin(n.files.dir.Value, n.def.Name.Value)
	h, core, refusal, damage := n.readSnapshot(base + ".snapshot")
	if damage == nil {
		return h, core, refusal
	}
	h, core, refusal, older := n.readSnapshot(base + ".old")
	switch {
	case older == nil:
		n.notices = append(n.notices, sqlerr.Warningf("snapshot file %q is damaged or missing (%v); using %q", base+".snapshot", damage, base+".old"))
		return h, core, refusal
	case errors.Is(damage, fs.ErrNotExist) && errors.Is(older, fs.ErrNotExist):
		return h, nil, nil
	}
	return h, nil, sqlerr.New(sqlerr.DataCorrupted, "the snapshot files of engine %q are damaged", n.def.Name.Value).
		WithDetail("%s.snapshot: %v\n%s.old: %v", base, damage, base, older).WithHint("Restore them, or remove them to start afresh.")
}

// resumeSnapshot loads a new engine's snapshot file, and reports whether that
// also settled the offset to start at.
func (n *creation) resumeSnapshot(ctx context.Context) (resumed bool, err error) {
	if n.files.interval == 0 || n.old != nil {
		return false, nil
	}
	n.leader.db.snapshotFiles.Lock()
	h, core, err := n.findSnapshot()
	n.leader.db.snapshotFiles.Unlock()
	if core == nil || err != nil {
		return false, err
	}
	n.core, n.replay.core, n.files.loaded = core, core, true
	n.notices = append(n.notices, sqlerr.Noticef("engine %q goes on from its snapshot file", n.def.Name.Value))
	if h.Database != n.identity || h.Source != n.source.ID || h.Offset > n.replay.next || h.Running > n.began.Running {
		core.Rebase(spec.Clock{Wall: h.Wall, Running: h.Running, Down: h.Down}, n.began)
		n.replay.adjust = func(now *spec.Clock) {
			now.Running, now.Down = max(now.Running, n.began.Running), max(now.Down, n.began.Down)
		}
		return false, nil
	}
	if err := n.startAt(0); err != nil {
		return false, err
	}
	if first := n.replay.next; first > h.Offset {
		n.notices = append(n.notices, sqlerr.Warningf("the rows of %q at offsets %d to %d were dropped before the engine could read them",
			n.source.Name, h.Offset, first-1))
	}
	n.replay.next = max(n.replay.next, h.Offset)
	// The engine's namesake has written the alerts up to where it was dropped.
	if d := n.leader.db.Catalog().dropped[n.def.Name.Value]; d != nil && d.Source == h.Source && d.Offset >= h.Offset {
		err = n.rounds(ctx, d.Offset)
		if d.Clock.Running > h.Running {
			core.Tick(d.Clock, n.replay.out)
		}
		core.Resolve(n.began, n.replay.out)
	}
	return true, err
}
