package jobs

import "time"

// Health is what tocsin.jobs and the server's own alarms know of a running job. It starts anew
// with the job. Times are by the server's clock, and zero for what has not happened.
type Health struct {
	// FailingSince is when the failures began that have not ended yet.
	FailingSince time.Time
	Lag, Errors  int64
	LastError    string
	// Messages counts what a source has taken in or a sink has sent, and Rejected those
	// of them that went to tocsin.rejected, whole or in part.
	Messages, Rejected            int64
	LastMessageAt, LastRejectedAt time.Time
	// SessionLostAt is when a broker was last found to have lost a source's session.
	SessionLostAt time.Time
}

// Failing reports whether the job's last attempt failed.
func (h Health) Failing() bool { return !h.FailingSince.IsZero() }

// Report counts an error and shows it. nil says that the job is working again.
func (r *Run) Report(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err == nil {
		r.health.FailingSince = time.Time{}
		return
	}
	if !r.health.Failing() || r.health.LastError != err.Error() {
		r.host.Log.Warn("job failed", string(r.Job.Kind), r.Job.Name, "error", err)
	}
	if !r.health.Failing() {
		r.health.FailingSince = r.host.Now()
	}
	r.health.Errors, r.health.LastError = r.health.Errors+1, err.Error()
}

// Warn counts, shows and logs an error that the job carries on from.
func (r *Run) Warn(err error) {
	r.host.Log.Warn("job carries on", string(r.Job.Kind), r.Job.Name, "error", err)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.health.Errors, r.health.LastError = r.health.Errors+1, err.Error()
}

// SessionLost is Warn for a broker that no longer has a source's session.
func (r *Run) SessionLost(err error) {
	r.Warn(err)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.health.SessionLostAt = r.host.Now()
}

// Count adds messages that the job is done with, of which some were rejected.
func (r *Run) Count(messages, rejected int) {
	now := r.host.Now()
	r.mu.Lock()
	defer r.mu.Unlock()
	if messages > 0 {
		r.health.Messages, r.health.LastMessageAt = r.health.Messages+int64(messages), now
	}
	if rejected > 0 {
		r.health.Rejected, r.health.LastRejectedAt = r.health.Rejected+int64(rejected), now
	}
}

// SetLag says how many messages wait for a source.
func (r *Run) SetLag(lag int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.health.Lag = lag
}
