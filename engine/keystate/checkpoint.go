package keystate

import (
	"encoding/binary"
	"hash/crc32"

	"tocsin/engine/spec"
	"tocsin/storage/pack"
)

// A checkpoint's piece is the format, its store's section, some records, each after its length, and a
// checksum. A key's record starts with its rank; the others start with 0 and a kind.
// The header comes first, then the keys that were forgotten, then the keys.
//
// The format is only that of this frame. What is in a key's record has the
// versions that the header lists.
const (
	stateFormat = 2

	headerRecord    = 'h'
	forgottenRecord = 'f'
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// changes is what has happened since a checkpoint started, or was loaded.
type changes struct {
	// known is false if there is no such checkpoint, or too much has happened. The
	// next one then has every key, whatever was asked for.
	known bool
	// lastRank is the table's as of that checkpoint.
	lastRank uint64
	// slots has the keys that were added or touched.
	slots slotSet
	// forgotten has a record for each of its keys that was removed, and count their number.
	forgotten []byte
	count     int
}

// forget notes that a key is about to be removed.
func (c *changes) forget(t *Table, slot int32) {
	if !c.known || t.ranks[slot] > c.lastRank {
		return
	}
	c.count++
	if c.count >= t.Len() {
		// It is less work to save the keys that are left.
		c.known, c.forgotten = false, nil
		return
	}
	packed := t.packed[slot]
	c.forgotten = append(append(pack.Len(c.forgotten, 2+len(packed)), 0, forgottenRecord), packed...)
}

// checkpoint saves the keys as they were when it started, while they go on changing.
type checkpoint struct {
	store *Store
	// Keys with a rank above lastRank came after it started.
	lastRank uint64
	// Unless whole is set, only the slots in changed are saved.
	whole   bool
	changed slotSet
	// Slots below cursor have been saved, and so have those in early.
	cursor, slots int32
	early         slotSet
	// header and records are what has not been handed out yet.
	header, records []byte
}

// Save implements spec.Engine.
func (s *Store) Save(extent spec.SaveExtent) spec.Saver {
	var all []spec.Saver
	for _, other := range s.included {
		all = append(all, other.saveOwn(extent))
	}
	return &savers{all: append(all, s.saveOwn(extent))}
}

func (s *Store) saveOwn(extent spec.SaveExtent) *checkpoint {
	c := &checkpoint{store: s, lastRank: s.table.lastRank, slots: int32(s.table.Slots()), whole: extent == spec.WholeState || !s.changes.known}
	if !c.whole {
		c.changed, c.records = s.changes.slots, s.changes.forgotten
	}
	header := pack.Len(pack.Bool([]byte{0, headerRecord}, c.whole), len(s.parts))
	for _, part := range append([]Part{s.header}, s.parts...) {
		header = pack.Uint(pack.Bytes(header, part.Name), uint64(part.Version))
	}
	c.header = pack.Bytes(nil, s.header.Save(header, NoSlot))
	s.saving, s.changes, s.undo.saved = c, changes{known: true, lastRank: c.lastRank}, true
	s.nextPeriod()
	return c
}

func (c *checkpoint) save(slot int32) {
	if slot < c.cursor || slot >= c.slots || !c.whole && !c.changed.has(slot) || c.early.has(slot) {
		return
	}
	c.early.add(slot)
	if rank := c.store.table.ranks[slot]; rank != 0 && rank <= c.lastRank {
		c.records = c.store.appendKey(c.records, slot)
	}
}

// Next implements spec.Saver.
func (c *checkpoint) Next(b []byte, size int) (piece []byte, last bool) {
	size = max(size, 1)
	for len(c.records) < size && c.cursor < c.slots {
		if word := int(c.cursor >> 6); !c.whole && (word >= len(c.changed) || c.changed[word] == 0) {
			c.cursor = min((c.cursor|63)+1, c.slots)
			continue
		}
		c.save(c.cursor)
		c.cursor++
	}
	r := pack.NewReader(c.records)
	for r.Remaining() > max(len(c.records)-size+len(c.header), 0) {
		r.Bytes()
	}
	start, taken := len(b), len(c.records)-r.Remaining()
	b = append(append(append(b, stateFormat, c.store.section), c.header...), c.records[:taken]...)
	c.header = nil
	if taken == len(c.records) {
		c.records = c.records[:0]
	} else {
		c.records = c.records[taken:]
	}
	last = len(c.records) == 0 && c.cursor == c.slots
	if last && c.store.saving == c {
		c.store.saving = nil
	}
	return binary.LittleEndian.AppendUint32(b, crc32.Checksum(b[start:], castagnoli)), last
}

// Abandon implements spec.Saver.
func (c *checkpoint) Abandon() {
	if c.store.saving == c {
		c.store.saving = nil
	}
	c.store.changes.known, c.store.changes.forgotten = false, nil
}

// SaveStats appends an engine's counters.
func SaveStats(b []byte, s *spec.Stats) []byte {
	for _, counter := range counters(s) {
		b = pack.Int(b, *counter)
	}
	return b
}

// LoadStats reads what SaveStats wrote into a header of that version. Those of the first
// release, 0, lack the last two counters.
func LoadStats(r *pack.Reader, s *spec.Stats, version int) {
	all := counters(s)
	saved := all[:]
	if version == 0 {
		saved = all[:6]
	}
	for _, counter := range saved {
		*counter = r.Int()
	}
}

func counters(s *spec.Stats) [8]*int64 {
	return [...]*int64{&s.RowsIn, &s.RowsOut, &s.Late, &s.Ahead, &s.Skipped, &s.Unfilled, &s.Backlog, &s.NoRoom}
}
