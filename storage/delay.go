package storage

import (
	"time"

	"tocsin/storage/pack"
)

// PutDelay stores how far a stream's running time is behind the server's.
func (w *Write) PutDelay(stream ID, delay time.Duration) {
	w.value = pack.Int(w.value[:0], int64(delay))
	w.set(ownerKey(delayPrefix, stream), w.value)
}

// Delays returns what PutDelay stored, by stream.
func (s *Snapshot) Delays() (map[ID]time.Duration, error) {
	delays := map[ID]time.Duration{}
	return delays, s.each(prefixSpan(delayPrefix), func(key, value []byte) error {
		r := pack.NewReader(value)
		delays[ownerOf(key)] = time.Duration(r.Int())
		return r.Err()
	})
}
