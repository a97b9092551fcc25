package sqlfront

import (
	"slices"

	"tocsin/sqlfront/plan"
	"tocsin/storage/sqlerr"
)

// Temporary implements plan.Session.
func (s *Session) Temporary(name string) *plan.Temporary {
	if i := slices.IndexFunc(s.txn.temporary, func(t plan.Temporary) bool { return t.Table.Name == name }); i >= 0 {
		return new(s.txn.temporary[i])
	}
	return nil
}

// PutTemporary implements plan.Session.
func (s *Session) PutTemporary(t plan.Temporary) error {
	const maxTables, maxBytes = 1000, 256 << 20
	list := slices.DeleteFunc(slices.Clone(s.txn.temporary), func(other plan.Temporary) bool { return other.Table == t.Table })
	list = append(list, t)
	size := 0
	for _, t := range list {
		for _, b := range t.Batches {
			size += b.Size()
		}
	}
	if len(list) > maxTables || size > maxBytes {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "a transaction can have %d temporary tables, of %d MiB in all", maxTables, maxBytes>>20).
			WithHint("Use an ordinary table.")
	}
	s.setTemporary(list)
	return nil
}

func (s *Session) setTemporary(list []plan.Temporary) {
	if len(list) != len(s.txn.temporary) {
		s.temporaries++
	}
	s.txn.temporary = list
}
