package pgwire

import (
	"context"
	"io"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"tocsin/storage/sqlerr"
)

func copyFormats(binary bool, columns int) (overall byte, each []uint16) {
	if binary {
		overall = 1
	}
	return overall, slices.Repeat([]uint16{uint16(overall)}, columns)
}

func (o *output) CopyOut(binary bool, columns int) error {
	overall, each := copyFormats(binary, columns)
	return o.send(&pgproto3.CopyOutResponse{OverallFormat: overall, ColumnFormatCodes: each})
}

func (o *output) CopyData(row []byte) error {
	o.data.Data = row
	err := o.send(&o.data)
	o.data.Data = nil
	return err
}

func (o *output) CopyDone() error { return o.send(&pgproto3.CopyDone{}) }

// CopyIn implements sqlfront.Client.
func (c *conn) CopyIn(ctx context.Context, binary bool, columns int) (io.Reader, error) {
	overall, each := copyFormats(binary, columns)
	_ = c.send(&pgproto3.CopyInResponse{OverallFormat: overall, ColumnFormatCodes: each})
	c.mu.Lock()
	c.copying = true
	deadline, limited := ctx.Deadline()
	if limited && c.ctx.Err() == nil {
		_ = c.socket.SetReadDeadline(deadline)
	}
	c.mu.Unlock()
	return &copyReader{c: c, deadline: deadline}, c.Flush()
}

// endCopy undoes what a cancel request or a timeout did to interrupt the reading.
func (c *conn) endCopy() {
	if !c.copying {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.copying = false
	if c.stopped == nil {
		_ = c.socket.SetReadDeadline(time.Time{})
	}
}

// copyReader joins the bodies of CopyData messages. It never holds a whole
// one, and leaves in conn.unread what the next header lies behind.
type copyReader struct {
	c *conn
	// deadline is the statement's, or zero.
	deadline time.Time
	err      error
}

// Read waits only until it has something, and then takes all that has come:
// some clients send a message per row.
func (r *copyReader) Read(p []byte) (n int, err error) {
	c := r.c
	for n < len(p) && r.err == nil {
		switch {
		case c.unread > 0 && (n == 0 || c.in.buffered() > 0):
			got, err := c.in.read(p[n:min(len(p), n+c.unread)])
			n += got
			c.unread -= got
			if err != nil {
				r.err = r.interrupted()
			}
		case c.unread == 0 && (n == 0 || c.in.buffered() >= headerSize):
			r.err = r.nextMessage()
		default:
			return n, nil
		}
	}
	if n > 0 {
		return n, nil
	}
	return 0, r.err
}

func (r *copyReader) nextMessage() error {
	c := r.c
	if err := c.ctx.Err(); err != nil {
		return sqlerr.From(err)
	}
	kind, length, err := c.in.header()
	if err != nil {
		return r.interrupted()
	}
	if refusal := checkHeader(kind, length); refusal != nil {
		c.stop(refusal)
		return refusal
	}
	c.unread = length
	if length > c.server.options.MaxMessage {
		return c.tooLarge(length)
	}
	switch kind {
	case 'd':
		return nil
	case 'c':
		return io.EOF
	case 'H', 'S': // drivers send these before they know that the statement is a COPY
		return nil
	case 'f':
		var fail pgproto3.CopyFail
		if err := c.receive(&fail); err != nil {
			return r.interrupted()
		}
		return sqlerr.New(sqlerr.QueryCanceled, "COPY from stdin failed: %s", fail.Message)
	}
	return sqlerr.New(sqlerr.ProtocolViolation, "unexpected message type 0x%02X during COPY from stdin", kind)
}

// interrupted explains a failed read. It is never io.EOF, which would commit
// the rows of a client that has dropped.
func (r *copyReader) interrupted() error {
	if err := r.c.ctx.Err(); err != nil {
		return sqlerr.From(err)
	}
	if !r.deadline.IsZero() && !time.Now().Before(r.deadline) {
		return sqlerr.From(context.DeadlineExceeded)
	}
	return sqlerr.New(sqlerr.ConnectionFailure, "unexpected end of the client's data during COPY from stdin")
}
