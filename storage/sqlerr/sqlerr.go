// Package sqlerr is the one error type of every layer: what a PostgreSQL
// client is told when something is refused. It knows nothing of the wire.
package sqlerr

import (
	"context"
	"errors"
	"fmt"
)

// Error is a refusal with its SQLSTATE. The With methods change the error and
// return it, so an Error must not be shared between statements.
type Error struct {
	Code    Code
	Message string
	Detail  string
	Hint    string
	// Where is the context line, such as the line and column of a COPY.
	Where string
	// Position is one more than the byte offset of the fault in the query
	// string, or 0 if unknown. The wire layer turns it into characters.
	Position int
	// Table, Column and Constraint name what an integrity error is about.
	Table, Column, Constraint string
	// Routine is the function of PostgreSQL that raises the same error, where drivers look at that.
	Routine string
}

// New returns an error with a formatted message.
func New(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return e.Message }

// WithHint says what to do about the error.
func (e *Error) WithHint(format string, args ...any) *Error {
	e.Hint = fmt.Sprintf(format, args...)
	return e
}

// WithDetail adds the facts that do not fit in the message.
func (e *Error) WithDetail(format string, args ...any) *Error {
	e.Detail = fmt.Sprintf(format, args...)
	return e
}

// At sets the position, as the Position field counts it.
func (e *Error) At(position int) *Error {
	e.Position = position
	return e
}

// From returns the Error inside err. A cancelled context is a cancelled
// query, and anything else is an internal error.
func From(err error) *Error {
	var e *Error
	switch {
	case errors.As(err, &e):
		return e
	case errors.Is(err, context.DeadlineExceeded):
		return New(QueryCanceled, "canceling statement due to statement timeout")
	case errors.Is(err, context.Canceled):
		return New(QueryCanceled, "canceling statement due to user request")
	}
	return New(InternalError, "%s", err)
}

// Is reports whether err carries the given SQLSTATE.
func Is(err error, code Code) bool { return err != nil && From(err).Code == code }

// Notice is something that a statement which succeeded has to say.
type Notice struct {
	// Warning selects the severity WARNING rather than NOTICE.
	Warning bool
	// Code is empty unless PostgreSQL has a particular one.
	Code    Code
	Message string
	Hint    string
}

// Noticef returns a NOTICE with a formatted message.
func Noticef(format string, args ...any) Notice {
	return Notice{Message: fmt.Sprintf(format, args...)}
}

// Warningf returns a WARNING with a formatted message.
func Warningf(format string, args ...any) Notice {
	return Notice{Warning: true, Message: fmt.Sprintf(format, args...)}
}

// WithHint returns the notice with a hint.
func (n Notice) WithHint(format string, args ...any) Notice {
	n.Hint = fmt.Sprintf(format, args...)
	return n
}

// WithCode returns the notice with a SQLSTATE.
func (n Notice) WithCode(code Code) Notice {
	n.Code = code
	return n
}

// ResultChanged is the error of a prepared statement whose columns are no longer those that
// the client was told of. Drivers prepare the statement again when they get it.
func ResultChanged() *Error {
	e := New(FeatureNotSupported, "cached plan must not change result type").WithHint("A table has changed. Prepare the statement again.")
	e.Routine = "RevalidateCachedQuery"
	return e
}
