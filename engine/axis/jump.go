package axis

import (
	"tocsin/engine/spec"
	"tocsin/storage/column"
	"tocsin/storage/pack"
)

// SetBackAfter is the running time for which a key's rows must all be late
// before its clock is taken to have been set back.
const SetBackAfter = 300 * Second

const (
	// ClockTolerance is how far apart two lags may be, and still be those of one clock.
	ClockTolerance = 300 * Second
	// WidestZone bounds how far a time without a zone is from UTC if its clock is right.
	WidestZone = 15 * Hour
)

// Jump is a row that was dated much further on than the time that had passed since its
// key's row before. If the key's clock then comes back, two rows put the key right.
type Jump struct {
	// time is the row's, before that of the row before it, and lag how long after
	// its own time that one was committed.
	time, before, lag int64
	// future is set if the row must be wrong: it is dated well after its commit, and no zone explains
	// that. Otherwise it may as well follow a real gap, or be a live row that came ahead of a backlog.
	future bool
	// returned is set if the key's last row, at returnedAt, was one of the clock before.
	returned   bool
	returnedAt int64
}

// JumpTo returns the Jump that a row at t makes, or nil. Its key's row before was at
// previous, and was committed that long ago.
func (a *Axis) JumpTo(t, previous, elapsed int64, now spec.Clock) *Jump {
	gap := Minus(t, previous)
	if !a.Type.Kind.IsTimestamp() || Minus(gap, elapsed) <= ClockTolerance {
		return nil
	}
	lag, ahead := Minus(now.Wall-elapsed, previous), Minus(t, now.Wall) > ClockTolerance
	wasLive := elapsed > 0 && -WidestZone <= lag && lag <= WidestZone
	future := ahead && (wasLive || lag >= -ClockTolerance)
	if future || wasLive && a.Type.Kind == column.Timestamp || SomeHours(gap) && SomeHours(gap-elapsed) {
		return &Jump{time: t, before: previous, lag: lag, future: future}
	}
	return nil
}

// SomeHours is true of the gaps that may be a Jump also among old rows, as in a loaded file.
// Those of hourly and daily rows are not, so they cost nothing.
func SomeHours(gap int64) bool { return uint64(gap-Hour-1) < Day-Hour-1 }

// Then returns the jump to remember when another, which may be nil, follows j, which may be too.
// Of two in a row it is the first, since that knows the right clock, unless only the second must be wrong.
func (j *Jump) Then(next *Jump) *Jump {
	j.Interrupt()
	if next == nil || j != nil && j.time == next.before && (j.future || !next.future) {
		return j
	}
	return next
}

// Future reports whether the row must be wrong.
func (j *Jump) Future() bool { return j.future }

// Interrupt notes a row that is not one of the clock before.
func (j *Jump) Interrupt() {
	if j != nil {
		j.returned = false
	}
}

// Precede notes a row at t that is accepted ahead of the jump although it came later, as
// lateness allows. If it is one of the clock before, no older row puts the key right. j may be nil.
func (j *Jump) Precede(t int64, now spec.Clock) {
	if j != nil && t < j.time && j.keepsLag(t, now) {
		j.before = max(j.before, t)
	}
}

// keepsLag reports whether a row at t is as far from its commit as the one before the jump was.
func (j *Jump) keepsLag(t int64, now spec.Clock) bool {
	off := Minus(Minus(now.Wall, t), j.lag)
	return -ClockTolerance <= off && off <= ClockTolerance
}

// PutsRight takes a row at t that is older than its key's newest, and reports whether it
// is the second in a row of the clock before the jump. j may be nil.
func (j *Jump) PutsRight(t, newest int64, now spec.Clock) bool {
	if j == nil {
		return false
	}
	fits := newest >= j.time && t >= j.before && Minus(newest, t) > ClockTolerance && j.keepsLag(t, now)
	second := fits && j.returned && t >= j.returnedAt
	j.returned, j.returnedAt = fits, t
	return second
}

// Hides reports whether the gap before a row at t is only that of a wrong clock.
func (j *Jump) Hides(t int64) bool { return j != nil && j.future && j.time == t }

// Save appends a jump, or nil.
func (j *Jump) Save(b []byte) []byte {
	b = pack.Bool(b, j != nil)
	if j == nil {
		return b
	}
	return pack.Int(pack.Bool(pack.Bool(pack.Int(pack.Int(pack.Int(b, j.time), j.before), j.lag), j.future), j.returned), j.returnedAt)
}

// LoadJump reads what Save wrote.
func LoadJump(r *pack.Reader) *Jump {
	if !r.Bool() {
		return nil
	}
	return &Jump{r.Int(), r.Int(), r.Int(), r.Bool(), r.Bool(), r.Int()}
}
