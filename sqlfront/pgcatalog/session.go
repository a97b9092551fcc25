package pgcatalog

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"tocsin/engine/catalog"
	"tocsin/engine/sequence"
	"tocsin/sqlfront/activity"
	"tocsin/sqlfront/advisory"
)

// Session is what the catalog's functions do to the session that calls them, and see of the others.
type Session interface {
	Sessions() []activity.Row
	// Signal cancels a session's statement, or ends it, and reports whether there is such a session.
	Signal(pid uint32, terminate bool) (bool, error)

	Locks() []advisory.Row
	// Lock reports whether the lock was free. If not, wait has the statement wait for it before it answers.
	Lock(c advisory.Claim, wait bool) (bool, error)
	Unlock(c advisory.Claim) bool
	UnlockAll()

	NextValue(q *catalog.Sequence) (int64, error)
	SetValue(q *catalog.Sequence, to sequence.State) error
	// LastValue returns the last number that the session has drawn from q, or if that is nil from any.
	LastValue(q *catalog.Sequence) (int64, bool)
	Progress(q *catalog.Sequence) (sequence.State, error)
}

// sessionFunctions returns those about sessions and their advisory locks.
func sessionFunctions() map[string]function {
	signal := func(terminate bool) function {
		return function{signatures: "int4", result: "bool", volatile: true, call: func(c *Catalog, in arguments) (any, error) {
			return c.state.Session.Signal(in.oid(0), terminate)
		}}
	}
	all := map[string]function{
		"pg_cancel_backend":    signal(false),
		"pg_terminate_backend": signal(true),
		"pg_blocking_pids":     {signatures: "int4", result: "_int4", volatile: true, call: blockingPIDs},
		"pg_advisory_unlock_all": {result: "void", volatile: true, call: func(c *Catalog, _ arguments) (any, error) {
			c.state.Session.UnlockAll()
			return "", nil
		}},
	}
	for suffix, shared := range map[string]bool{"": false, "_shared": true} {
		for scope, transaction := range map[string]bool{"": false, "_xact": true} {
			kind := advisory.Claim{Shared: shared, Transaction: transaction}
			all["pg_advisory"+scope+"_lock"+suffix] = ofLock(kind, "void", func(s Session, c advisory.Claim) (any, error) {
				_, err := s.Lock(c, true)
				return "", err
			})
			all["pg_try_advisory"+scope+"_lock"+suffix] = ofLock(kind, "bool", func(s Session, c advisory.Claim) (any, error) { return s.Lock(c, false) })
		}
		all["pg_advisory_unlock"+suffix] = ofLock(advisory.Claim{Shared: shared}, "bool", func(s Session, c advisory.Claim) (any, error) { return s.Unlock(c), nil })
	}
	return all
}

func ofLock(kind advisory.Claim, result string, f func(Session, advisory.Claim) (any, error)) function {
	return function{signatures: "int8 | int4 int4", result: result, volatile: true, call: func(c *Catalog, in arguments) (any, error) {
		claim := kind
		if claim.Number, claim.Pair = in.number(0), len(in.values) == 2; claim.Pair {
			claim.Number = claim.Number<<32 | int64(in.oid(1))
		}
		return f(c.state.Session, claim)
	}}
}

func blockingPIDs(c *Catalog, in arguments) (any, error) {
	var pids []string
	for _, l := range c.state.Session.Locks() {
		for _, pid := range l.Blockers {
			if l.PID == in.oid(0) {
				pids = append(pids, fmt.Sprint(pid))
			}
		}
	}
	return "{" + strings.Join(pids, ",") + "}", nil
}

func (c *Catalog) pgLocks() ([]row, error) {
	return each(c.state.Session.Locks(), func(l advisory.Row) row {
		r := row{
			"locktype": "advisory", "database": databaseOID, "classid": uint32(l.Number >> 32), "objid": uint32(l.Number), "objsubid": 1,
			"pid": l.PID, "mode": "ExclusiveLock", "granted": l.Granted, "fastpath": false,
		}
		if l.Pair {
			r["objsubid"] = 2
		}
		if l.Shared {
			r["mode"] = "ShareLock"
		}
		return r
	})
}

// pgStatActivity shows what other users do only to an admin.
func (c *Catalog) pgStatActivity() ([]row, error) {
	oids, admin := map[string]any{}, false
	for _, a := range c.users() {
		oids[a.name], admin = a.oid, admin || a.name == c.state.User && a.role == catalog.AdminRole
	}
	locks := c.state.Session.Locks()
	return each(c.state.Session.Sessions(), func(s activity.Row) row {
		r := row{
			"datid": databaseOID, "datname": databaseName, "pid": s.PID, "usesysid": oids[s.User], "usename": s.User,
			"application_name": s.Application, "query": "<insufficient privilege>",
		}
		if !admin && s.User != c.state.User {
			return r
		}
		maps.Copy(r, row{
			"backend_start": s.Connected, "xact_start": orNull(s.TransactionStarted), "query_start": orNull(s.QueryStarted),
			"state_change": s.StateChanged, "state": s.State, "query": s.Query, "backend_type": "client backend",
		})
		if address, err := netip.ParseAddrPort(s.Address); err == nil {
			r["client_addr"], r["client_port"] = address.Addr().String(), address.Port()
		}
		if s.State != activity.Active {
			r["wait_event_type"], r["wait_event"] = "Client", "ClientRead"
		} else if slices.ContainsFunc(locks, func(l advisory.Row) bool { return l.PID == s.PID && !l.Granted }) {
			r["wait_event_type"], r["wait_event"] = "Lock", "advisory"
		}
		return r
	})
}

// pgStatDatabase leaves NULL the counters that the server does not keep.
func (c *Catalog) pgStatDatabase() ([]row, error) {
	return []row{{"datid": databaseOID, "datname": databaseName, "numbackends": len(c.state.Session.Sessions())}}, nil
}
