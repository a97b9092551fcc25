package storage

import (
	"encoding/binary"
	"math"
)

// PutNumbered stores a value of an owner that is not a table under a number, or deletes it if it is nil.
func (w *Write) PutNumbered(owner ID, number int64, value []byte) {
	key := appendIntKey(ownerKey(rowPrefix, owner), number)
	if value == nil {
		w.delete(key)
	} else {
		w.set(key, value)
	}
}

// EachNumbered visits in order an owner's values with numbers from lowest to highest,
// for as long as visit returns true. A value is valid during its visit.
func (s *Snapshot) EachNumbered(owner ID, lowest, highest int64, visit func(number int64, value []byte) (bool, error)) error {
	cursor, err := s.Rows(owner, lowest, highest)
	if err != nil {
		return err
	}
	defer cursor.Close()
	it := cursor.it
	for ok := it.First(); ok; ok = it.Next() {
		value, err := it.ValueAndErr()
		if err != nil {
			return readError(err)
		}
		if more, err := visit(int64(binary.BigEndian.Uint64(it.Key()[ownerKeyLength:]))^math.MinInt64, value); !more || err != nil {
			return err
		}
	}
	return readError(it.Error())
}
