package sqlfront

import (
	"context"
	"errors"
	"io"
	"maps"
	"sync"

	"tocsin/engine/catalog"
	"tocsin/engine/txn"
	"tocsin/sqlfront/activity"
	"tocsin/sqlfront/plan"
	"tocsin/sqlfront/query"
	"tocsin/storage/sqlerr"
)

// Receiver takes the results of a local session. Its methods are those of Client.
type Receiver interface {
	RowDescription(fields []plan.Field) error
	DataRow(cells [][]byte) error
	CommandComplete(tag string) error
	Notice(n sqlerr.Notice)
}

// Open starts a session for a caller inside the server, such as a web request, that has
// already checked who the user is. settings are as a client gives them on connecting, and
// may be nil. So may to, if the session only writes. The session must be closed.
func (f *Frontend) Open(user string, settings map[string]string, to Receiver) (*Session, error) {
	startup := map[string]string{}
	maps.Copy(startup, settings)
	startup["user"] = user
	if to == nil {
		to = nobody{}
	}
	return f.Connect(&local{Receiver: to}, 0, startup)
}

// Run runs one statement, as a transaction of its own unless BEGIN is in force. params are
// in text, with nil for NULL. The columns, if it has any, and then the rows in text go to
// the session's client as they come.
func (s *Session) Run(ctx context.Context, sql string, params [][]byte) (err error) {
	ctx, done := s.stoppable(ctx)
	defer done()
	if err := s.Parse(ctx, "", sql, nil); err != nil {
		return err
	}
	defer s.settle(&err)
	st := s.statements[""]
	if len(params) != len(st.params) {
		return sqlerr.New(sqlerr.UndefinedParameter, "the statement has %d parameters, but %d were given", len(st.params), len(params)).
			WithHint("Give one value for each of $1, $2 and so on.")
	}
	if st.node == nil {
		return s.client.EmptyQuery()
	}
	s.begin()
	return s.runSimple(ctx, st, query.Args{Values: params}, true)
}

// Write runs write in a transaction of its own, as a statement that needs the role writer,
// and commits what it has inserted unless it fails.
func (s *Session) Write(ctx context.Context, write func(tx *txn.Txn) error) (err error) {
	defer s.settle(&err)
	if s.txn.tx != nil {
		return sqlerr.New(sqlerr.ActiveTransaction, "there is already a transaction in progress").WithHint("End it first.")
	}
	s.begin()
	if err := s.permit(&plan.Plan{Name: "INSERT", Needs: catalog.WriterRole, Writes: true}); err != nil {
		return err
	}
	if err := write(s.txn.tx); err != nil {
		return err
	}
	return s.commit(ctx)
}

// local is the client of a session from Open.
type local struct {
	Receiver
	unconnected

	mu sync.Mutex
	// cancel stops the call that is running, if any. terminated fails all later ones too.
	cancel     context.CancelFunc
	terminated bool
}

func (*local) EmptyQuery() error { return nil }

func (l *local) Cancel() { l.stop(false) }

func (l *local) Terminate(*sqlerr.Error) { l.stop(true) }

func (l *local) stop(forGood bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.terminated = l.terminated || forGood
	if l.cancel != nil {
		l.cancel()
	}
}

// stoppable lets other sessions cancel a call of a local one. done must be called at its end.
func (s *Session) stoppable(ctx context.Context) (_ context.Context, done func()) {
	ctx, cancel := context.WithCancel(ctx)
	if l, ok := s.client.(*local); ok {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.cancel = cancel; l.terminated {
			cancel()
		}
	}
	return ctx, func() {
		cancel()
		s.entry.Rest(activity.Idle, s.application())
	}
}

// nobody is the client of a session that has no connection.
type nobody struct{ unconnected }

var errNobody = errors.New("the session has no client")

func (nobody) RowDescription([]plan.Field) error { return errNobody }
func (nobody) DataRow([][]byte) error            { return errNobody }
func (nobody) CommandComplete(string) error      { return errNobody }
func (nobody) EmptyQuery() error                 { return errNobody }
func (nobody) Notice(sqlerr.Notice)              {}

// unconnected is the part of a Client that needs a PostgreSQL connection.
type unconnected struct{}

func errNoConnection() error {
	return plan.Unsupported("COPY or LISTEN without a PostgreSQL connection", "Use SELECT or INSERT, or connect with psql.")
}

func (unconnected) ParameterStatus(_, _ string)       {}
func (unconnected) Notification(string, []byte) error { return errNoConnection() }
func (unconnected) CopyIn(context.Context, bool, int) (io.Reader, error) {
	return nil, errNoConnection()
}
func (unconnected) CopyOut(bool, int) error { return errNoConnection() }
func (unconnected) CopyData([]byte) error   { return errNoConnection() }
func (unconnected) CopyDone() error         { return errNoConnection() }
func (unconnected) Flush() error            { return nil }
func (unconnected) Hangup(*sqlerr.Error)    {}

func (unconnected) Cancel()                 {}
func (unconnected) Terminate(*sqlerr.Error) {}
func (unconnected) Address() string         { return "" }
