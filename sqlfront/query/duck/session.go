package duck

import "context"

// gate lets functions use a job's session only while the job's owner waits in
// one of its methods. DuckDB also works ahead between those calls, when the
// session may be running other statements.
type gate struct {
	// token is in the channel while the gate is open and nobody is inside.
	token chan struct{}
}

func (g gate) open()  { g.token <- struct{}{} }
func (g gate) close() { <-g.token }

// LockSession returns when the job's session may be used, which it then may until
// unlock is called. It fails if the job ends first.
func (j *Job) LockSession() (unlock func(), err error) {
	select {
	case <-j.session.token:
		return j.session.open, nil
	case <-j.ctx.Done():
		return nil, context.Cause(j.ctx)
	}
}
