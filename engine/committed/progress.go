package committed

import (
	"tocsin/engine/clock"
	"tocsin/engine/spec"
	"tocsin/storage"
	"tocsin/storage/pack"
)

// DatabaseID owns what belongs to no object.
const DatabaseID = 0

// Progress is how far the database as a whole has come. Every group commit stores it.
type Progress struct {
	Clock spec.Clock
	// Identity is random, and tells this database's streams from another's.
	Identity       uint64
	CatalogVersion uint64
	LastID         storage.ID
	LastBlob       uint64
	// RowVersion is the version that the last change to keyed rows gave them.
	RowVersion uint64
}

// Append appends the stored form.
func (p *Progress) Append(b []byte) []byte {
	b = clock.Append(b, p.Clock)
	for _, n := range [...]uint64{p.Identity, p.CatalogVersion, uint64(p.LastID), p.LastBlob, p.RowVersion} {
		b = pack.Uint(b, n)
	}
	return b
}

// ReadProgress returns the zero value for a new database.
func ReadProgress(s *storage.Snapshot) (Progress, error) {
	value, err := s.Progress(DatabaseID)
	if value == nil {
		return Progress{}, err
	}
	r := pack.NewReader(value)
	return Progress{clock.Read(r), r.Uint(), r.Uint(), storage.ID(r.Uint()), r.Uint(), r.Uint()}, r.Err()
}
