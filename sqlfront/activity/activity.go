// Package activity lists a server's sessions and what each is doing, so that one can be seen
// and stopped from another. It knows nothing of SQL, of sockets or of who may see what.
package activity

import (
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"tocsin/storage/sqlerr"
)

// maxQuery is how much of a statement's text is kept, in bytes.
const maxQuery = 1024

// State is what a session is doing, in the words of pg_stat_activity.
type State string

// The states.
const (
	Active        State = "active"
	Idle          State = "idle"
	InTransaction State = "idle in transaction"
	Failed        State = "idle in transaction (aborted)"
)

// Connection is the way to a session's client. Its methods may be called from any goroutine.
type Connection interface {
	// Cancel cancels the statement that is running, if one is.
	Cancel()
	// Terminate ends the connection, and tells the client why.
	Terminate(reason *sqlerr.Error)
	// Address is the client's host and port, or empty.
	Address() string
}

// Row describes a session at one moment. A time that does not apply is zero.
type Row struct {
	PID                                                       uint32
	User, Application, Address, Query                         string
	State                                                     State
	Connected, TransactionStarted, QueryStarted, StateChanged time.Time
}

// Entry is one session in the list. Its methods may be called concurrently.
type Entry struct {
	Connection
	mu    sync.Mutex
	row   Row
	query []byte
}

// List holds the sessions. The zero value is empty.
type List struct {
	mu      sync.Mutex
	entries map[uint32]*Entry
	// last is the last pid that the list made up. They count down, and a listener's count up.
	last uint32
}

// Add lists a session. If pid is 0, it is given one.
func (l *List) Add(pid uint32, user string, c Connection) *Entry {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.entries == nil {
		l.entries = map[uint32]*Entry{}
	}
	for made := pid == 0; made && (pid == 0 || l.entries[pid] != nil); {
		l.last = (l.last + 1) % (1 << 30)
		pid = math.MaxInt32 - l.last
	}
	now := time.Now()
	e := &Entry{Connection: c, row: Row{PID: pid, User: user, Address: c.Address(), State: Idle, Connected: now, StateChanged: now}}
	l.entries[pid] = e
	return e
}

// Remove takes a session off the list.
func (l *List) Remove(e *Entry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.entries[e.row.PID] == e {
		delete(l.entries, e.row.PID)
	}
}

// Find returns a session, or nil.
func (l *List) Find(pid uint32) *Entry {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.entries[pid]
}

// Rows describes the sessions, in the order of their pids.
func (l *List) Rows() (rows []Row) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, pid := range slices.Sorted(maps.Keys(l.entries)) {
		rows = append(rows, l.entries[pid].Row())
	}
	return rows
}

// Row describes the session.
func (e *Entry) Row() Row {
	e.mu.Lock()
	defer e.mu.Unlock()
	row := e.row
	row.Query = strings.ToValidUTF8(string(e.query), "")
	return row
}

// Begin notes that a statement has started. It does nothing to a nil Entry, and neither does Rest.
func (e *Entry) Begin(query string) {
	if e == nil {
		return
	}
	now := time.Now()
	e.mu.Lock()
	defer e.mu.Unlock()
	e.query = append(e.query[:0], query[:min(len(query), maxQuery)]...)
	e.row.State, e.row.QueryStarted, e.row.StateChanged = Active, now, now
	if e.row.TransactionStarted.IsZero() {
		e.row.TransactionStarted = now
	}
}

// Rest notes that the session waits for its client.
func (e *Entry) Rest(state State, application string) {
	if e == nil {
		return
	}
	now := time.Now()
	e.mu.Lock()
	defer e.mu.Unlock()
	e.row.State, e.row.StateChanged, e.row.Application = state, now, application
	if state == Idle {
		e.row.TransactionStarted = time.Time{}
	}
}
