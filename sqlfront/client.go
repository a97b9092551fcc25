// Package sqlfront holds all that a connection has apart from its socket: settings, the
// transaction, prepared statements, portals and subscriptions. A handler runs in such a
// session too. It leaves statements about definitions to ddl and about rows to dml, and
// knows nothing of sockets or of how messages are framed.
package sqlfront

import (
	"tocsin/sqlfront/activity"
	"tocsin/sqlfront/plan"
	"tocsin/storage/sqlerr"
)

// Client is the other end of a session. Each method stands for one message to
// it, may buffer, and keeps no reference to its arguments. A client must pass
// its buffer on when it grows large, so that results stream. Once the
// connection is lost, the methods that can return an error do.
type Client interface {
	// RowDescription is only called in a simple query.
	RowDescription(fields []plan.Field) error
	// DataRow sends one row. A nil cell is NULL.
	DataRow(cells [][]byte) error
	CommandComplete(tag string) error
	EmptyQuery() error
	Notice(n sqlerr.Notice)
	ParameterStatus(name, value string)
	Notification(channel string, payload []byte) error

	plan.Copier
	// These alone are called from other sessions' goroutines.
	activity.Connection

	// Hangup sends a fatal error and closes the connection, as when
	// idle_in_transaction_session_timeout has passed.
	Hangup(reason *sqlerr.Error)
}

// Status says whether a session is in a transaction, in the protocol's letters.
type Status byte

// The three states that a client can see.
const (
	Idle          Status = 'I'
	InTransaction Status = 'T'
	Failed        Status = 'E'
)
