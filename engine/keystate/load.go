package keystate

import (
	"encoding/binary"
	"hash/crc32"
	"slices"
	"strings"

	"tocsin/storage/pack"
	"tocsin/storage/sqlerr"
)

// positionalFormat is the format of the first release. Its header names nothing: the
// parts are those of the definition, in their order, and each has version 0.
const positionalFormat = 1

// layout is how the checkpoint that is being loaded has its keys.
type layout struct {
	whole bool
	parts []savedPart
}

// savedPart is a place in Store.parts, and the version in which that was saved.
type savedPart struct{ place, version int }

// Load implements spec.Engine.
func (s *Store) Load(piece []byte) error {
	end := len(piece) - crc32.Size
	if end < 1 || crc32.Checksum(piece[:end], castagnoli) != binary.LittleEndian.Uint32(piece[end:]) {
		return damaged()
	}
	format := piece[0]
	if format != stateFormat && format != positionalFormat {
		return tooNew("an engine's saved state has format %d, and this server reads up to format %d", format, stateFormat)
	}
	records, section := pack.NewReader(piece[1:end]), 0
	if format != positionalFormat {
		section = int(records.Byte())
	}
	switch {
	case section > len(s.included):
		return damaged()
	case section > 0:
		return s.included[section-1].loadRecords(records, format)
	}
	return s.loadRecords(records, format)
}

func (s *Store) loadRecords(records *pack.Reader, format byte) error {
	for records.Remaining() > 0 {
		r := pack.NewReader(records.Bytes())
		if format == positionalFormat && s.loading == nil {
			s.loadPositionalHeader(r)
		} else if err := s.loadRecord(r); err != nil {
			return err
		}
		if records.Err() != nil || r.Err() != nil || r.Remaining() > 0 {
			return damaged()
		}
	}
	s.changes = changes{known: true, lastRank: s.table.lastRank}
	return nil
}

func (s *Store) loadRecord(r *pack.Reader) error {
	rank, kind := r.Uint(), byte(0)
	if rank == 0 {
		kind = r.Byte()
	}
	switch {
	case kind == headerRecord:
		return s.loadHeader(r)
	case s.loading == nil:
		r.Fail()
	case kind == forgottenRecord:
		s.discard(s.table.FindPacked(r.Raw(r.Remaining())))
	case rank == 0:
		r.Fail()
	default:
		s.loadKey(r, rank)
	}
	return nil
}

func (s *Store) loadPositionalHeader(r *pack.Reader) {
	s.loading = &layout{whole: true}
	for place := range s.parts {
		s.loading.parts = append(s.loading.parts, savedPart{place: place})
	}
	s.header.Load(r, NoSlot, 0)
}

func (s *Store) loadHeader(r *pack.Reader) error {
	l, count := &layout{whole: r.Bool()}, r.Len()
	header, err := findPart(r, []Part{s.header})
	if err != nil {
		return err
	}
	for range count {
		saved, err := findPart(r, s.parts)
		if err != nil {
			return err
		}
		l.parts = append(l.parts, saved)
	}
	if count != len(s.parts) || !l.whole && s.loading == nil {
		return damaged()
	}
	if l.whole && s.table.Slots() > 0 {
		s.dropAll()
	}
	s.loading = l
	s.header.Load(r, NoSlot, header.version)
	return nil
}

// findPart reads a part's name and version.
func findPart(r *pack.Reader, parts []Part) (savedPart, error) {
	name, version := string(r.Bytes()), r.Uint()
	place := slices.IndexFunc(parts, func(p Part) bool { return p.Name == name })
	if place < 0 {
		return savedPart{}, damaged()
	}
	if newest := parts[place].Version; version > uint64(newest) {
		// A call's identity starts with its function's name.
		what, _, _ := strings.Cut(name, ":")
		return savedPart{}, tooNew("an engine's saved state has version %d of %q, and this server reads up to version %d", version, what, newest)
	}
	return savedPart{place, int(version)}, nil
}

func (s *Store) loadKey(r *pack.Reader, rank uint64) {
	packed := r.Bytes()
	earlier := s.table.FindPacked(packed)
	if earlier != NoSlot && s.loading.whole {
		r.Fail()
		return
	}
	s.discard(earlier)
	slot := s.table.add(packed, rank)
	s.owner.BeforeLoad(slot)
	for _, saved := range s.loading.parts {
		s.parts[saved.place].Load(r, slot, saved.version)
	}
	s.owner.AfterLoad(slot)
}

// discard removes a key that an earlier checkpoint brought, if there is one.
func (s *Store) discard(slot int32) {
	if slot != NoSlot {
		s.owner.Drop(slot)
		s.table.remove(slot)
		s.table.release(slot)
	}
}

func damaged() error {
	return sqlerr.New(sqlerr.DataCorrupted, "an engine's saved state is damaged, or belongs to another definition").
		WithHint("Restore it from a backup, or create the engine afresh.")
}

func tooNew(format string, args ...any) error {
	return sqlerr.New(sqlerr.FeatureNotSupported, format, args...).WithHint("Use the version of tocsin that wrote it.")
}
