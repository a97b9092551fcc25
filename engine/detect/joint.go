package detect

import (
	"math"
	"unsafe"
)

// MaxSignals is the most signals that a Joint can have.
const MaxSignals = 64

const (
	// jointWarmUp is the number of readings for which Joint has no answer.
	jointWarmUp = 256
	// A row is learned jointDelay rows late, so that the start of a fault is not. A
	// fault is faultRows rows among those with a lasting score of faultScore.
	jointDelay = 32
	faultRows  = 8
	faultScore = 3
)

// Joint finds signals that leave their usual relation, or their own usual
// behavior. It does not learn a fault while that lasts, but starts afresh after
// 8,192 rows of one.
type Joint struct {
	pace    pace
	signals []signal
	// levels has the relation between the signals, learned from that many rows.
	levels  covariance
	learned int64
	// rows is a ring of the latest rows: those not yet learned, and the one before.
	rows [jointDelay + 2]jointRow
	// jumps has the past of the greatest innovation in a row.
	jumps tail
	// pause counts down the rows until learning resumes, and paused counts them up.
	pause, paused int64
}

type signal struct {
	extremes     extremes
	own, related residual
	// blame is the signal's part in the latest score.
	blame float64
}

// isRelated is true if the other signals explain half of this one's noise, or nearly
// all of its slow movements. A weaker relation is likely to be chance.
func (s *signal) isRelated() bool {
	return s.related.innovations.variance < s.own.innovations.variance/2 ||
		s.related.keep < 0.5 && s.related.values.variance < s.own.values.variance/10
}

type jointRow struct {
	values []float64
	// slow has the smoothed innovations of each signal's own and related residuals.
	slow [][2]smoothed
	jump float64
	// faulty has a bit for each signal with a lasting score of faultScore.
	faulty   int64
	afterGap bool
}

// JointVerdict is a score, with the places of up to three signals that are most to
// blame for it, the worst first.
type JointVerdict struct {
	Score  float64
	Blamed [3]uint8
	Count  uint8
}

// NewJoint returns a detector for 2 to MaxSignals signals.
func NewJoint(signals int) *Joint {
	j := &Joint{signals: make([]signal, signals), levels: newCovariance(signals)}
	values, slow := make([]float64, len(j.rows)*signals), make([][2]smoothed, len(j.rows)*signals)
	for i := range j.rows {
		j.rows[i].values, j.rows[i].slow = values[i*signals:][:signals], slow[i*signals:][:signals]
	}
	return j
}

// row returns the one that came that many rows before the newest.
func (j *Joint) row(back int64) *jointRow {
	_, place := divide(j.pace.rows-back, int64(len(j.rows)))
	return &j.rows[place]
}

// Next judges a reading of each signal, and keeps them to learn from.
func (j *Joint) Next(t Time, xs []float64) JointVerdict {
	for _, x := range xs {
		if _, finite := usable(x); !finite {
			return JointVerdict{Score: math.NaN()}
		}
	}
	if j.paused >= horizon {
		*j = *NewJoint(len(xs))
	}
	gap := j.pace.advance(t.Instant)
	row := j.row(0)
	row.afterGap = gap > 4
	for i, x := range xs {
		row.values[i], _ = usable(x)
		j.signals[i].extremes.add(row.values[i])
	}
	score := j.judge(row, j.row(1))
	// By now the extremes can tell a wild value.
	if j.pace.rows > 4*blockRows {
		j.learn(j.row(jointDelay), j.row(jointDelay+1))
	}
	if j.pace.rows <= jointWarmUp {
		return JointVerdict{Score: math.NaN()}
	}
	return j.verdict(score)
}

func (j *Joint) judge(row, last *jointRow) (score float64) {
	row.jump, row.faulty = 0, 0
	// The more signals, the more chances of a high score.
	chances := log10(float64(max(len(j.signals), 8)) / 4)
	for i := range j.signals {
		s := &j.signals[i]
		var own, related, strength float64
		if !row.afterGap {
			floor := resolution(row.values[i]) + resolution(j.levels.mean[i])
			own = s.own.next(row.values[i], last.values[i], floor)
			related = s.related.next(j.unexplained(row.values, i), j.unexplained(last.values, i), floor)
		}
		row.slow[i] = [2]smoothed{s.own.slow, s.related.slow}
		if s.own.ready() {
			strength = s.own.strength()
		}
		if s.related.ready() && s.isRelated() {
			own, strength = max(own, related), max(strength, s.related.strength())
		}
		row.jump, s.blame = max(row.jump, own), strength+max(own-believable, 0)
		if strength > 1 && j.pace.rows > jointWarmUp {
			lasting := normalScore(strength) - chances
			score = max(score, lasting)
			if lasting >= faultScore {
				row.faulty |= 1 << i
			}
		}
	}
	if row.jump > j.jumps.floor() {
		score = max(score, min(normalScore(row.jump-1), j.jumps.rarity(float64(0.95*row.jump), float64(0.2*row.jump))-0.4))
	}
	return min(score, maxScore)
}

// unexplained is what the other signals leave unexplained of one, or 0 if they determine it.
func (j *Joint) unexplained(values []float64, i int) float64 {
	rest := j.levels.unexplained(values, i)
	if math.Abs(rest) < float64(1e-6*math.Sqrt(j.signals[i].own.values.variance))+float64(16*resolution(values[i])) {
		return 0
	}
	return rest
}

// learn takes the oldest row that waits. During a fault only the signals that have
// no part in it are learned, each by itself.
func (j *Joint) learn(row, last *jointRow) {
	var alarms, faulty int64
	for back := range int64(jointDelay + 1) {
		if bits := j.row(back).faulty; bits != 0 {
			alarms, faulty = alarms+1, faulty|bits
		}
	}
	j.pause = max(j.pause-1, 0)
	if alarms >= faultRows {
		j.pause = faultRows + 1
	}
	j.paused++
	if j.pause == 0 {
		j.paused, faulty = 0, 0
	}
	for i := range j.signals {
		s := &j.signals[i]
		credible := s.extremes.credible()
		row.values[i], last.values[i] = credible.limit(row.values[i]), credible.limit(last.values[i])
		if faulty>>i&1 == 0 && !row.afterGap {
			s.own.learn(row.values[i], last.values[i], row.slow[i][0])
		}
	}
	if j.pause == 0 && !row.afterGap {
		j.learnRelation(row, last)
	}
}

func (j *Joint) learnRelation(row, last *jointRow) {
	j.learned++
	if j.learned == 1 {
		copy(j.levels.mean, row.values)
	}
	if j.learned > int64(16+2*len(j.signals)) {
		for i := range j.signals {
			j.signals[i].related.learn(j.unexplained(row.values, i), j.unexplained(last.values, i), row.slow[i][1])
		}
	}
	j.levels.add(row.values, span(j.learned, jointSpan))
	if j.learned%16 == 0 {
		j.levels.invert()
	}
	if j.learned > 112 {
		j.jumps.add(row.jump, 0)
	}
}

func (j *Joint) verdict(score float64) JointVerdict {
	v, least := JointVerdict{Score: score}, 0.0
	for score >= 1 && int(v.Count) < len(v.Blamed) {
		worst := 0
		for i := range j.signals {
			if j.signals[i].blame > j.signals[worst].blame {
				worst = i
			}
		}
		blame := j.signals[worst].blame
		if blame <= least {
			break
		}
		v.Blamed[v.Count], v.Count = uint8(worst), v.Count+1
		j.signals[worst].blame, least = 0, max(least, 0.7*blame)
	}
	return v
}

// Size implements State.
func (j *Joint) Size() int64 {
	n := len(j.signals)
	floats := n + 2*n*n + 5*n*len(j.rows)
	return int64(int(unsafe.Sizeof(*j)) + n*int(unsafe.Sizeof(signal{})) + 8*floats)
}

func (j *Joint) fields(c *coder) {
	c.parts(&j.pace, &j.levels, &j.jumps)
	c.counts(&j.learned, &j.pause, &j.paused)
	for i := range j.signals {
		s := &j.signals[i]
		c.parts(&s.extremes, &s.own, &s.related)
	}
	for i := range j.rows {
		row := &j.rows[i]
		c.list(row.values)
		c.floats(&row.jump)
		c.integer(&row.faulty)
		c.flag(&row.afterGap)
		for k := range row.slow {
			row.slow[k][0].fields(c)
			row.slow[k][1].fields(c)
		}
	}
}
