// Package memory shares the memory limit among engines, backtests and engines that
// are still catching up. It is told what each holds, and says who must give way.
package memory

import (
	"sync/atomic"

	"tocsin/engine/spec"
)

// Budget is the memory that engines may use. Its methods may be called concurrently.
type Budget struct {
	limit        int64
	live, trials pool
}

type pool struct{ bytes, holders atomic.Int64 }

// NewBudget returns a budget of limit bytes.
func NewBudget(limit int64) *Budget { return &Budget{limit: limit} }

// Limit is the budget's size in bytes.
func (b *Budget) Limit() int64 { return b.limit }

// holding is one holder's part of a pool, for one goroutine at a time.
type holding struct {
	pool  *pool
	bytes int64
	open  bool
}

// Hold says how many bytes are held now.
func (h *holding) Hold(bytes int64) {
	if !h.open {
		h.open = true
		h.pool.holders.Add(1)
	}
	if bytes != h.bytes {
		h.pool.bytes.Add(bytes - h.bytes)
		h.bytes = bytes
	}
}

// Close gives all back. It may be called again.
func (h *holding) Close() {
	if h.open {
		h.Hold(0)
		h.open = false
		h.pool.holders.Add(-1)
	}
}

// Account is what one live engine holds.
type Account struct {
	holding
	budget *Budget
}

// Account returns an empty account.
func (b *Budget) Account() *Account { return &Account{holding{pool: &b.live}, b} }

// Limit says what the engine must do without. Once the budget is used up, those that hold
// more than an equal share take no new keys, and a sixteenth later do not grow at all.
// The others go on for an eighth more, and those far below their share for ever.
func (a *Account) Limit() spec.Limit {
	limit, total := a.budget.limit, a.pool.bytes.Load()
	if total <= limit {
		return spec.Unlimited
	}
	share := limit / max(1, a.pool.holders.Load())
	switch {
	case a.bytes > share && total > limit+limit/16, a.bytes > share/4 && total > limit+limit/8:
		return spec.NoGrowth
	case a.bytes > share:
		return spec.NoNewKeys
	}
	return spec.Unlimited
}

// Trial is what an engine holds that is not live: a backtest, or one that is catching up.
// Trials share what live engines leave, and no live engine ever gives way to one.
type Trial struct {
	holding
	budget *Budget
	credit int64
}

// Trial returns an empty trial, which may use credit bytes more than others: those
// of an engine that it is about to replace.
func (b *Budget) Trial(credit int64) *Trial { return &Trial{holding{pool: &b.trials}, b, credit} }

// Room is the memory that all trials share now. A sixteenth of the budget is always there.
func (t *Trial) Room() int64 {
	return max(t.budget.limit-t.budget.live.bytes.Load()+t.credit, t.budget.limit/16)
}

// Fits reports whether the trial may go on. When room is short, the larger ones give way.
func (t *Trial) Fits() bool {
	total := t.pool.bytes.Load()
	return total <= t.Room() || t.bytes*t.pool.holders.Load() < total && total <= t.Room()+t.Room()/8
}
