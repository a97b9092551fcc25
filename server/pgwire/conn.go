package pgwire

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"log/slog"
	"net"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"tocsin/sqlfront"
	"tocsin/storage/sqlerr"
)

// conn is one client. Its goroutine reads a message, has the session act on it
// and writes the answer, with no hand-off. Other goroutines only cancel it or
// stop it, or write while the session is paused.
type conn struct {
	server   *Server
	socket   net.Conn // beneath any TLS
	pid      uint32
	secret   [4]byte
	admitted bool // guarded by server.mu
	session  *sqlfront.Session

	in input
	// unread counts the bytes of the current message's body that are still to come.
	unread int
	// skipping is set from an error in the extended protocol to the next Sync.
	skipping bool
	output

	working activity

	// mu guards the rest. The connection's goroutine alone sets ctx, so it may
	// read it without.
	mu      sync.Mutex
	ctx     context.Context // serves one statement after another until it is cancelled
	cancel  context.CancelFunc
	copying bool          // a cancel request must interrupt the read
	stopped *sqlerr.Error // why the connection must end
}

// activity lets the sweep see that something has gone on since it last looked,
// at the price of two atomic additions and no look at the clock.
type activity struct {
	count atomic.Uint64 // odd while it goes on
	// The rest is the sweep's.
	seen   uint64
	sweeps int
}

func (a *activity) begin() { a.count.Add(1) }
func (a *activity) end()   { a.count.Add(1) }

// age returns how many earlier calls saw the same activity going on.
func (a *activity) age() int {
	count := a.count.Load()
	if count%2 == 0 || count != a.seen {
		a.seen, a.sweeps = count, 0
	} else {
		a.sweeps++
	}
	return a.sweeps
}

// longAgo is a deadline that interrupts a read at once.
var longAgo = time.Unix(1, 0)

// errLost says that the socket has failed, so that nobody is left to tell.
var errLost = errors.New("the connection to the client is lost")

func newConn(s *Server, socket net.Conn) *conn {
	c := &conn{server: s, socket: socket, in: input{from: socket}}
	c.to = socket
	c.ctx, c.cancel = context.WithCancel(context.Background())
	rand.Read(c.secret[:])
	_ = socket.SetDeadline(time.Now().Add(s.options.LoginTimeout))
	return c
}

func (c *conn) log() *slog.Logger {
	return c.server.options.Log.With("pid", c.pid, "client", c.socket.RemoteAddr().String())
}

func (c *conn) serve() {
	defer c.server.forget(c)
	defer c.socket.Close()
	var reason *sqlerr.Error
	errors.As(c.contain(c.run), &reason)
	if stopped := c.whyStopped(); stopped != nil {
		reason = stopped
	}
	c.Cancel()
	if c.session != nil {
		_ = c.contain(func() error { c.session.Close(); return nil })
	}
	c.server.release(c)
	if reason != nil && c.err == nil {
		c.takeLeave(reason)
	}
}

// contain turns a panic into an error, so that it ends only this connection.
func (c *conn) contain(f func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			c.log().Error("internal error; closing the connection", "cause", p, "stack", string(debug.Stack()))
			err = sqlerr.New(sqlerr.InternalError, "internal error: %v", p).WithHint("The server's log has the details.")
		}
	}()
	return f()
}

// run returns a *sqlerr.Error if the client is to be told why it ended.
func (c *conn) run() error {
	if err := c.login(); err != nil {
		return err
	}
	c.mu.Lock()
	if c.stopped == nil {
		_ = c.socket.SetDeadline(time.Time{})
	}
	c.mu.Unlock()
	return c.converse()
}

// takeLeave sends a fatal error. Closing a socket with unread input resets it,
// which can destroy the message, so the input is drained for a moment first.
func (c *conn) takeLeave(reason *sqlerr.Error) {
	_ = c.socket.SetWriteDeadline(time.Now().Add(farewell))
	c.sendError("FATAL", reason, 0)
	if c.Flush() != nil {
		return
	}
	if half, ok := c.to.(interface{ CloseWrite() error }); ok && half.CloseWrite() == nil {
		_ = c.socket.SetReadDeadline(time.Now().Add(farewell / 20))
		_, _ = io.Copy(io.Discard, c.socket)
	}
}

// Hangup implements sqlfront.Client.
func (c *conn) Hangup(reason *sqlerr.Error) {
	_ = c.socket.SetWriteDeadline(time.Now().Add(farewell))
	c.sendError("FATAL", reason, 0)
	_ = c.Flush()
	c.err = errLost
	c.socket.Close()
}

// Terminate implements sqlfront.Client.
func (c *conn) Terminate(reason *sqlerr.Error) { c.stop(reason) }

// Address implements sqlfront.Client.
func (c *conn) Address() string { return c.socket.RemoteAddr().String() }

// Cancel cancels what is running now, if anything is.
func (c *conn) Cancel() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.cancel()
	if c.copying {
		_ = c.socket.SetReadDeadline(longAgo)
	}
}

// forgetCancel keeps an old cancel request away from the next statement.
func (c *conn) forgetCancel() {
	if c.ctx.Err() == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stopped == nil {
		c.ctx, c.cancel = context.WithCancel(context.Background())
	}
}

// stop makes the connection's goroutine give up whatever it waits for, and end.
func (c *conn) stop(reason *sqlerr.Error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stopped = reason
	c.cancel()
	_ = c.socket.SetReadDeadline(longAgo)
	_ = c.socket.SetWriteDeadline(time.Now().Add(farewell))
}

// drop is stop for a client that cannot be told.
func (c *conn) drop() {
	c.stop(sqlerr.New(sqlerr.ConnectionFailure, "connection to client lost"))
	c.socket.Close()
}

func (c *conn) whyStopped() *sqlerr.Error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.stopped
}

func (c *conn) isStopped() bool { return c.ctx.Err() != nil && c.whyStopped() != nil }

func (c *conn) clientGone() (gone bool) {
	if socket, ok := c.socket.(syscall.Conn); ok {
		if raw, err := socket.SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) { gone = hungUp(fd) })
		}
	}
	return gone
}
