// Package sqlfront turns SQL text into actions on the database. It holds all
// that a connection has apart from its socket: settings, the transaction,
// prepared statements, portals and subscriptions. It also runs handlers. It
// knows nothing of sockets or of how messages are framed.
package sqlfront

import (
	"context"
	"io"

	"tocsin/storage/sqlerr"
)

// Client is the other end of a session. Each method stands for one message to
// it, may buffer, and keeps no reference to its arguments. A client must pass
// its buffer on when it grows large, so that results stream. Once the
// connection is lost, the methods that can return an error do.
type Client interface {
	// RowDescription is only called in a simple query.
	RowDescription(fields []Field) error
	// DataRow sends one row. A nil cell is NULL.
	DataRow(cells [][]byte) error
	CommandComplete(tag string) error
	EmptyQuery() error
	Notice(n sqlerr.Notice)
	ParameterStatus(name, value string)
	Notification(channel string, payload []byte) error

	// CopyIn asks for the data of a COPY, and flushes. The reader gives io.EOF
	// when the client is done, and an error if it gives up or the statement is
	// cancelled. The session may stop reading early only by failing.
	CopyIn(ctx context.Context, binary bool, columns int) (io.Reader, error)
	// CopyOut starts the data of a COPY.
	CopyOut(binary bool, columns int) error
	// CopyData sends one row of it.
	CopyData(row []byte) error
	CopyDone() error

	Flush() error
	// Hangup sends a fatal error and closes the connection, as when
	// idle_in_transaction_session_timeout has passed.
	Hangup(reason *sqlerr.Error)
}

// Field describes one column of a result.
type Field struct {
	Name string
	// Table and Column are those that the values come from, or zero.
	Table  uint32
	Column uint16
	Type   uint32
	// Size is the type's length in bytes, or negative if it varies.
	Size   int16
	Typmod int32
	// Format is 0 for text and 1 for binary.
	Format int16
}

// Status says whether a session is in a transaction, in the protocol's letters.
type Status byte

// The three states that a client can see.
const (
	Idle          Status = 'I'
	InTransaction Status = 'T'
	Failed        Status = 'E'
)
