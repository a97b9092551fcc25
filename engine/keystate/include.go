package keystate

import "tocsin/engine/spec"

// Include makes other stores, which have no owner in common with this one, part of
// it: they are undone, saved and loaded with it, and always before it, so its keys
// may be derived from theirs.
func (s *Store) Include(others ...*Store) {
	s.included = others
	for i, other := range others {
		other.section = byte(i + 1)
	}
}

// savers hands out checkpoints that started together, one after another.
type savers struct {
	all  []spec.Saver
	done int
}

func (s *savers) Next(b []byte, size int) (piece []byte, last bool) {
	piece, last = s.all[s.done].Next(b, size)
	if last {
		s.done++
	}
	return piece, s.done == len(s.all)
}

func (s *savers) Abandon() {
	for _, saver := range s.all {
		saver.Abandon()
	}
}
