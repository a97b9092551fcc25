package source

import (
	"context"
	"slices"
	"sync"

	"tocsin/engine/jobs"
	"tocsin/storage/pack"
)

// rememberedSessions is how many sessions the record holds. Those that changed longest ago give way.
const rememberedSessions = 2048

// subscriptions keeps the record of what each client_id has subscribed to. A broker cannot be
// asked that, and a session can outlive the source that made it.
type subscriptions struct{ mu sync.Mutex }

// update changes a client's filters, and returns those that it had.
func (s *subscriptions) update(ctx context.Context, run *jobs.Run, clientID string, change func(earlier []string) []string) (earlier []string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	record, err := run.Shared()
	if err != nil {
		return nil, err
	}
	var others [][]byte
	r := pack.NewReader(record)
	for r.Remaining() > 0 {
		entry := r.Bytes()
		fields := pack.NewReader(entry)
		if string(fields.Bytes()) != clientID {
			others = append(others, entry)
			continue
		}
		for fields.Remaining() > 0 {
			earlier = append(earlier, string(fields.Bytes()))
		}
	}
	filters := slices.Compact(slices.Sorted(slices.Values(change(earlier))))
	if r.Err() != nil || slices.Equal(filters, earlier) {
		return earlier, r.Err()
	}
	entry := pack.Bytes(nil, clientID)
	for _, filter := range filters {
		entry = pack.Bytes(entry, filter)
	}
	record = nil
	for _, entry := range append(others[max(0, len(others)+1-rememberedSessions):], entry) {
		record = pack.Bytes(record, entry)
	}
	return earlier, run.SaveShared(ctx, record)
}
