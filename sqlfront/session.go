package sqlfront

import (
	"context"
	"runtime/debug"
	"strings"
	"time"

	"tocsin/engine/catalog"
	"tocsin/sqlfront/activity"
	"tocsin/sqlfront/advisory"
	"tocsin/sqlfront/plan"
	"tocsin/sqlfront/query"
	"tocsin/sqlfront/settings"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// Session is one connection's state. One goroutine calls it at a time. A
// context only has to last for the call that takes it. When a method returns an
// error, the transaction has already been failed or rolled back.
type Session struct {
	front  *Frontend
	client Client
	pid    uint32
	user   string
	// userID is 0 for a trusted connection under a name that is no user's.
	userID uint32

	// values are the settings in force, lasting those that a commit keeps
	// (without SET LOCAL), and initial those that RESET goes back to.
	values, lasting, initial *settings.Values
	// applicationName is the setting as of the values named.
	named           *settings.Values
	applicationName string
	// reported is what the client was last told of.
	reported shownSettings

	txn transaction
	// text is the SQL that the position of the last error refers to.
	text string

	statements map[string]*prepared
	// statementBytes is the size of the named statements' texts.
	statementBytes int
	portals        map[string]*portal
	// held is a write that has run and not been answered. If Sync comes next,
	// its answer follows the commit, which can then be retried.
	held *portal

	// msg holds the new rows in the session of a handler, and is else nil.
	msg *column.Rows

	// entry lists the session in pg_stat_activity. It is nil for a handler.
	entry *activity.Entry
	locks advisory.Holder
	// wanted are the locks that the running statement has yet to wait for.
	wanted []advisory.Claim
	// drawn has the last number that each sequence gave the session, and lastDrawn names the latest.
	drawn     map[uint32]int64
	lastDrawn uint32
	// temporaries counts the times that the transaction's temporary tables have come or gone.
	temporaries uint64

	listeners map[string]*listener
	pause     pause
}

// Connect starts the session of a client that has logged in. startup holds the
// parameters of its first message. Nothing is sent until Ready.
func (f *Frontend) Connect(client Client, pid uint32, startup map[string]string) (*Session, error) {
	values, err := startupValues(startup)
	if err != nil {
		return nil, err
	}
	s := f.newSession(client, startup["user"], values)
	if u := f.db.Catalog().Users[s.user]; u != nil {
		s.userID = u.ID
	} else if f.PasswordRequired() {
		return nil, sqlerr.New(sqlerr.InvalidPassword, "password authentication failed for user %q", s.user)
	}
	s.entry = f.sessions.Add(pid, s.user, client)
	s.pid = s.entry.Row().PID
	s.locks.PID = s.pid
	s.entry.Rest(activity.Idle, s.application())
	return s, nil
}

func (f *Frontend) newSession(client Client, user string, values *settings.Values) *Session {
	s := &Session{
		front: f, client: client, user: user,
		values: values, lasting: values, initial: values,
		statements: map[string]*prepared{},
		portals:    map[string]*portal{},
		listeners:  map[string]*listener{},
	}
	s.locks.Locks = &f.locks
	s.pause.changed.L = &s.pause.mu
	return s
}

func startupValues(startup map[string]string) (*settings.Values, error) {
	given, err := settings.ParseOptions(startup["options"])
	if err != nil {
		return nil, err
	}
	for name, value := range startup {
		switch {
		case name == "replication":
			if on, err := settings.ParseBool(name, value); on || err != nil {
				return nil, plan.Unsupported("a replication connection", "Follow a stream with COPY (SUBSCRIBE stream) TO STDOUT.")
			}
		case name != "user" && name != "database" && name != "options" && !strings.HasPrefix(name, "_pq_."):
			given = append(given, settings.Setting{Name: name, Value: value})
		}
	}
	values := settings.Defaults
	for _, g := range given {
		if values, err = values.With(g.Name, g.Value); err != nil {
			return nil, err
		}
	}
	return values, nil
}

// Query runs the statements of a simple query, as one transaction unless they
// say otherwise.
func (s *Session) Query(ctx context.Context, sql string) (err error) {
	defer s.settle(&err)
	if err := s.enter(sql); err != nil {
		return err
	}
	delete(s.statements, "")
	s.dropPortal("")
	statements, err := split(sql)
	if err != nil {
		return err
	}
	if len(statements) == 0 {
		return s.client.EmptyQuery()
	}
	for i, st := range statements {
		s.begin()
		s.txn.several = len(statements) > 1
		if err := s.runSimple(ctx, st, query.Args{}, i == len(statements)-1); err != nil {
			return err
		}
	}
	return nil
}

// runSimple runs one statement of a simple query. The last one is answered
// only after the commit.
func (s *Session) runSimple(ctx context.Context, st *prepared, args query.Args, last bool) error {
	ctx, cancel := s.limit(ctx)
	defer cancel()
	s.entry.Begin(st.shown)
	if err := s.check(st); err != nil {
		return err
	}
	if len(st.plan.Params) > len(args.Values) {
		return sqlerr.New(sqlerr.UndefinedParameter, "there is no parameter $1").
			WithHint("Parameters need the extended protocol, or PREPARE and EXECUTE.")
	}
	p := &portal{statement: st, plan: st.plan, Call: plan.Call{Args: args, Formats: st.plan.Formats}}
	defer p.close()
	if err := s.start(ctx, p); err != nil {
		return err
	}
	commit := last && !s.txn.block
	if commit && p.plan.Writes {
		if err := s.commitAfter(ctx, p); err != nil {
			return err
		}
	}
	if p.plan.Fields != nil {
		if err := s.client.RowDescription(p.describe()); err != nil {
			return err
		}
	}
	n, _, err := s.sendRows(ctx, p, 0)
	if err != nil {
		return err
	}
	if commit {
		if err := s.commit(ctx); err != nil {
			return err
		}
	}
	return s.client.CommandComplete(p.tag(n))
}

// limit applies statement_timeout.
func (s *Session) limit(ctx context.Context) (context.Context, context.CancelFunc) {
	if s.values.StatementTimeout == 0 {
		return ctx, func() {}
	}
	return context.WithTimeout(ctx, s.values.StatementTimeout)
}

// enter starts a call that is about the given SQL, and may begin a transaction.
func (s *Session) enter(sql string) error {
	if err := s.release(); err != nil {
		return err
	}
	s.text = sql
	return nil
}

// settle ends a call: a panic becomes its error, and an error fails the transaction.
func (s *Session) settle(err *error) {
	if r := recover(); r != nil {
		s.front.log.Error("a statement panicked", "panic", r, "stack", string(debug.Stack()))
		*err = sqlerr.New(sqlerr.InternalError, "internal error: %v", r).
			WithHint("This is a fault in tocsin. The server's log has the details.")
	}
	if *err != nil {
		s.abort()
	}
}

// Fail fails the transaction, ahead of an error that did not come from the session.
func (s *Session) Fail() {
	_ = s.release() // the caller's own error is the one to report
	s.abort()
}

// Text returns the SQL that the last error's position refers to.
func (s *Session) Text() string { return s.text }

// Ready comes before each message that says the server is ready. It sends the
// settings that have changed and the notifications that are due.
func (s *Session) Ready() Status {
	s.text = ""
	s.reportSettings()
	switch {
	case s.txn.failed:
		s.entry.Rest(activity.Failed, s.application())
		return Failed
	case s.txn.block:
		s.entry.Rest(activity.InTransaction, s.application())
		return InTransaction
	}
	for _, l := range s.listeners {
		s.notify(l)
	}
	s.entry.Rest(activity.Idle, s.application())
	return Idle
}

// Close rolls back what is open, and frees all that the session holds.
func (s *Session) Close() {
	s.Resume()
	s.held, s.txn.changes = nil, 0
	s.rollback()
	s.dropPortals(func(*portal) bool { return true })
	s.unlisten("")
	s.locks.ReleaseAll()
	if s.entry != nil {
		s.front.sessions.Remove(s.entry)
	}
	s.pause.watchers.Wait()
}

func (s *Session) notice(notices ...sqlerr.Notice) {
	for _, n := range notices {
		if s.values.Notices || n.Warning && s.values.Warnings {
			s.client.Notice(n)
		}
	}
}

func (s *Session) application() string {
	if s.values != s.named {
		setting, _ := s.values.Get("application_name")
		s.named, s.applicationName = s.values, setting.Value
	}
	return s.applicationName
}

func (s *Session) now() time.Time { return s.front.db.Now() }

// Role returns the role that the session's user has now.
func (s *Session) Role() (catalog.Role, error) {
	if s.userID == 0 {
		return catalog.AdminRole, nil
	}
	if u := s.front.db.Catalog().Users[s.user]; u != nil && u.ID == s.userID {
		return u.Role, nil
	}
	return "", sqlerr.New(sqlerr.InvalidAuthorization, "user %q has been dropped", s.user).WithHint("Connect as another user.")
}
