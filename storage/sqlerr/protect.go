package sqlerr

import (
	"log/slog"
	"runtime/debug"
)

// Protect turns a panic into an error, which ends only the work at hand.
func Protect(log *slog.Logger, work func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			log.Error("internal error", "panic", p, "stack", string(debug.Stack()))
			err = New(InternalError, "internal error: %v", p).WithHint("The server's log has the details.")
		}
	}()
	return work()
}
