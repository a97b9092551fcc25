package keystate

import (
	"encoding/binary"
	"hash/crc32"

	"tocsin/engine/spec"
	"tocsin/storage/pack"
	"tocsin/storage/sqlerr"
)

// stateFormat changes whenever the bytes of any engine's state do.
const stateFormat = 1

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Stateful is an engine's side of its checkpoints. A Load method reports damage
// through its reader.
type Stateful interface {
	// SaveHeader appends the state that belongs to no key, in constant time.
	SaveHeader(b []byte) []byte
	LoadHeader(r *pack.Reader)
	SaveKey(b []byte, slot int32) []byte
	// LoadKey reads the state of a key that has just been added to the table.
	// Keys come in any order.
	LoadKey(r *pack.Reader, slot int32)
}

// Checkpoints saves a key table and its keys' state while they go on changing.
// A piece is the format, some records and a checksum; the first record of all
// is the header, and each of the others is a key.
type Checkpoints struct {
	keys  *Table
	state Stateful
	// current is the checkpoint being handed out, if any.
	current *checkpoint
	loading bool
}

// NewCheckpoints returns the checkpoints of a table and its state.
func NewCheckpoints(keys *Table, state Stateful) *Checkpoints {
	return &Checkpoints{keys: keys, state: state}
}

type checkpoint struct {
	*Checkpoints
	// Keys with a rank above lastRank came after the checkpoint started.
	lastRank uint64
	// Slots below cursor have been saved, and so have those set in early.
	cursor, slots int32
	early         []uint64
	// records holds those not yet handed out, each after its length.
	records, scratch []byte
}

// Save starts a checkpoint, and abandons any other, whose Saver must not be used again.
func (c *Checkpoints) Save() spec.Saver {
	c.current = &checkpoint{Checkpoints: c, lastRank: c.keys.lastRank, slots: int32(c.keys.Slots())}
	c.current.records = pack.Bytes(nil, c.state.SaveHeader(nil))
	return c.current
}

// Saving reports whether Touch has anything to do.
func (c *Checkpoints) Saving() bool { return c.current != nil }

// Touch must come before a key's state is changed, or the key is removed.
func (c *Checkpoints) Touch(slot int32) {
	if c.current != nil {
		c.current.save(slot)
	}
}

func (c *checkpoint) save(slot int32) {
	if slot < c.cursor || slot >= c.slots {
		return
	}
	word, bit := int(slot/64), uint64(1)<<(slot%64)
	if c.early = Extend(c.early, word+1); c.early[word]&bit != 0 {
		return
	}
	c.early[word] |= bit
	if rank := c.keys.ranks[slot]; rank != 0 && rank <= c.lastRank {
		c.scratch = c.state.SaveKey(pack.Bytes(pack.Uint(c.scratch[:0], rank), c.keys.packed[slot]), slot)
		c.records = pack.Bytes(c.records, c.scratch)
	}
}

// Next implements spec.Saver.
func (c *checkpoint) Next(b []byte, size int) (piece []byte, last bool) {
	for size = max(size, 1); len(c.records) < size && c.cursor < c.slots; c.cursor++ {
		c.save(c.cursor)
	}
	r := pack.NewReader(c.records)
	for r.Remaining() > max(len(c.records)-size, 0) {
		r.Bytes()
	}
	start, taken := len(b), len(c.records)-r.Remaining()
	b = append(append(b, stateFormat), c.records[:taken]...)
	if taken == len(c.records) {
		c.records = c.records[:0]
	} else {
		c.records = c.records[taken:]
	}
	if last = len(c.records) == 0 && c.cursor == c.slots; last && c.current == c {
		c.current = nil
	}
	return binary.LittleEndian.AppendUint32(b, crc32.Checksum(b[start:], castagnoli)), last
}

// Load takes a checkpoint's next piece.
func (c *Checkpoints) Load(piece []byte) error {
	end := len(piece) - crc32.Size
	if end < 1 || crc32.Checksum(piece[:end], castagnoli) != binary.LittleEndian.Uint32(piece[end:]) {
		return damaged()
	}
	if piece[0] != stateFormat {
		return sqlerr.New(sqlerr.FeatureNotSupported, "an engine's saved state has format %d, and this server reads format %d",
			piece[0], stateFormat).WithHint("Use the version of tocsin that wrote it.")
	}
	for records := pack.NewReader(piece[1:end]); records.Remaining() > 0; {
		r := pack.NewReader(records.Bytes())
		if !c.loading {
			c.loading = true
			c.state.LoadHeader(r)
		} else if rank, packed := r.Uint(), r.Bytes(); rank == 0 || c.keys.find(packed) != NoSlot {
			r.Fail()
		} else {
			c.state.LoadKey(r, c.keys.add(packed, rank))
		}
		if records.Err() != nil || r.Err() != nil || r.Remaining() > 0 {
			return damaged()
		}
	}
	return nil
}

func damaged() error {
	return sqlerr.New(sqlerr.DataCorrupted, "an engine's saved state is damaged, or belongs to another definition").
		WithHint("Restore it from a backup, or create the engine afresh.")
}

// SaveStats appends an engine's counters.
func SaveStats(b []byte, s *spec.Stats) []byte {
	for _, counter := range counters(s) {
		b = pack.Int(b, *counter)
	}
	return b
}

// LoadStats reads what SaveStats wrote.
func LoadStats(r *pack.Reader, s *spec.Stats) {
	for _, counter := range counters(s) {
		*counter = r.Int()
	}
}

func counters(s *spec.Stats) []*int64 {
	return []*int64{&s.RowsIn, &s.RowsOut, &s.Late, &s.Ahead, &s.Skipped, &s.Unfilled}
}
