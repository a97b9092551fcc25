package keystate

// A key may have a second slot, for a state of its own beside the first. Rows
// never find it. It is packed as secondMark and then the key, whose own first
// byte is 0 or 1.
const secondMark = 2

func isSecond(packed []byte) bool { return len(packed) > 0 && packed[0] == secondMark }

// IsSecond reports whether a slot is its key's second.
func (k *Table) IsSecond(slot int32) bool { return len(k.seconds) > 0 && isSecond(k.packed[slot]) }

// Values is Packed, but the same for both slots of a key.
func (k *Table) Values(slot int32) []byte {
	if k.IsSecond(slot) {
		return k.packed[slot][1:]
	}
	return k.packed[slot]
}

// Distinct is Len without the second slots.
func (k *Table) Distinct() int { return k.count - len(k.seconds) }

// Second returns the second slot of a packed key, or NoSlot.
func (k *Table) Second(packed []byte) int32 {
	if slot, found := k.seconds[string(packed)]; found {
		return slot
	}
	return NoSlot
}

// AddSecond gives the key in a slot a second one, which it must not have.
func (s *Store) AddSecond(slot int32) int32 {
	return s.AddPacked(append([]byte{secondMark}, s.table.packed[slot]...))
}
