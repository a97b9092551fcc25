package pgwire

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgproto3"

	"tocsin/sqlfront/plan"
	"tocsin/storage/sqlerr"
)

const (
	// maxSmallMessage bounds every message before login, and those that hold
	// only names after it.
	maxSmallMessage = 10_000
	// LargestMessage is the most that MaxMessage can be, as in PostgreSQL. A
	// longer message is not even skipped, as it is most likely garbage.
	LargestMessage = 1 << 30
)

// requests holds one message of each frequent kind, to decode into.
type requests struct {
	query    pgproto3.Query
	parse    pgproto3.Parse
	bind     pgproto3.Bind
	describe pgproto3.Describe
	execute  pgproto3.Execute
	close    pgproto3.Close
}

// converse answers messages until the connection ends.
func (c *conn) converse() error {
	var scratch requests
	c.working.begin()
	defer c.working.end()
	for kind := byte('S'); ; {
		// These three are answered with ReadyForQuery.
		ready := !c.skipping && (kind == 'Q' || kind == 'S' || kind == 'F')
		if ready {
			c.status.TxStatus = byte(c.session.Ready())
			_ = c.send(&c.status)
			_ = c.Flush()
		}
		var err error
		if kind, err = c.await(ready); err != nil || kind == 'X' {
			return err
		}
		if kind == 'S' {
			c.skipping = false
		}
		if c.skipping {
			continue
		}
		err = c.handle(kind, &scratch)
		scratch = requests{} // or an idle connection would hold on to a huge message
		c.endCopy()
		if err != nil {
			if err := c.report(kind, err); err != nil {
				return err
			}
		}
	}
}

// await reads the next header; idle says that ReadyForQuery came last. While it
// waits, the session may send notifications.
func (c *conn) await(idle bool) (kind byte, err error) {
	if c.err != nil || c.isStopped() {
		return 0, errLost
	}
	waits := c.in.buffered() < c.unread+headerSize
	if waits {
		c.working.end()
		c.session.Pause()
	}
	if err = c.in.discard(c.unread); err == nil {
		kind, c.unread, err = c.in.header()
	}
	if waits {
		if err != nil && !c.isStopped() {
			c.socket.Close() // Resume waits for a notification that is being written
		}
		c.session.Resume()
		c.working.begin()
	}
	if err != nil || c.err != nil {
		return 0, errLost
	}
	if waits || idle {
		c.forgetCancel()
	}
	if refusal := checkHeader(kind, c.unread); refusal != nil {
		return 0, refusal
	}
	return kind, nil
}

// checkHeader refuses a header after which the next one cannot be found.
func checkHeader(kind byte, length int) *sqlerr.Error {
	large := strings.IndexByte("BQPdF", kind) >= 0
	empty := strings.IndexByte("SHcX", kind) >= 0
	switch {
	case !large && !empty && strings.IndexByte("EDCf", kind) < 0:
		return sqlerr.New(sqlerr.ProtocolViolation, "invalid frontend message type %d", kind)
	case length < 0, empty && length > 0, !large && length > maxSmallMessage:
		return sqlerr.New(sqlerr.ProtocolViolation, "invalid message length")
	case length > LargestMessage:
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "a message of %d bytes is too large", length).
			WithHint("Send less than --max-message at a time.")
	}
	return nil
}

func (c *conn) tooLarge(length int) error {
	return sqlerr.New(sqlerr.ProgramLimitExceeded, "a message of %d bytes is too large: the limit is %d", length, c.server.options.MaxMessage).
		WithHint("Split the statement, use COPY, or raise --max-message.")
}

// receive reads and decodes the body of the current message.
func (c *conn) receive(message pgproto3.FrontendMessage) error {
	body, err := c.in.next(c.unread)
	if err != nil {
		return errLost
	}
	c.unread = 0
	if message.Decode(body) != nil {
		return sqlerr.New(sqlerr.ProtocolViolation, "invalid message format")
	}
	return nil
}

// handle acts on one message. Whatever it leaves of the body is skipped.
func (c *conn) handle(kind byte, r *requests) error {
	var message pgproto3.FrontendMessage
	switch kind {
	case 'S':
		return c.session.Sync(c.ctx)
	case 'H':
		return c.session.Flush()
	case 'd', 'c', 'f': // the rest of a COPY that has failed
		return nil
	case 'F':
		return c.refuse(sqlerr.New(sqlerr.FeatureNotSupported, "fast-path function calls are not supported").
			WithHint("Call the function in a SELECT."))
	case 'Q':
		message = &r.query
	case 'P':
		message = &r.parse
	case 'B':
		message = &r.bind
	case 'D':
		message = &r.describe
	case 'E':
		message = &r.execute
	case 'C':
		message = &r.close
	}
	if c.unread > c.server.options.MaxMessage {
		return c.refuse(c.tooLarge(c.unread))
	}
	if err := c.receive(message); err != nil {
		return c.refuse(err)
	}
	return c.act(message)
}

// refuse fails the transaction for an error that the session has not seen.
func (c *conn) refuse(err error) error {
	c.session.Fail()
	return err
}

func (c *conn) act(message pgproto3.FrontendMessage) error {
	switch m := message.(type) {
	case *pgproto3.Query:
		if err := checkEncoding(m.String); err != nil {
			return c.refuse(err)
		}
		return c.session.Query(c.ctx, m.String)
	case *pgproto3.Parse:
		if err := checkEncoding(m.Query); err != nil {
			return c.refuse(err)
		}
		if err := c.session.Parse(c.ctx, m.Name, m.Query, m.ParameterOIDs); err != nil {
			return err
		}
		return c.send(&pgproto3.ParseComplete{})
	case *pgproto3.Bind:
		err := c.session.Bind(c.ctx, m.DestinationPortal, m.PreparedStatement, m.ParameterFormatCodes, m.Parameters, m.ResultFormatCodes)
		if err != nil {
			return err
		}
		return c.send(&pgproto3.BindComplete{})
	case *pgproto3.Describe:
		return c.describe(m)
	case *pgproto3.Execute:
		suspended, err := c.session.Execute(c.ctx, m.Portal, max(0, int(int32(m.MaxRows))))
		if err != nil || !suspended {
			return err
		}
		return c.send(&pgproto3.PortalSuspended{})
	case *pgproto3.Close:
		switch m.ObjectType {
		case 'S':
			c.session.CloseStatement(m.Name)
		case 'P':
			c.session.ClosePortal(m.Name)
		default:
			return c.refuse(sqlerr.New(sqlerr.ProtocolViolation, "invalid CLOSE message subtype %d", m.ObjectType))
		}
		return c.send(&pgproto3.CloseComplete{})
	}
	panic(fmt.Sprintf("no action for %T", message))
}

func (c *conn) describe(m *pgproto3.Describe) error {
	var fields []plan.Field
	var err error
	switch m.ObjectType {
	case 'S':
		var parameters []uint32
		if parameters, fields, err = c.session.DescribeStatement(c.ctx, m.Name); err == nil {
			err = c.send(&pgproto3.ParameterDescription{ParameterOIDs: parameters})
		}
	case 'P':
		fields, err = c.session.DescribePortal(c.ctx, m.Name)
	default:
		err = c.refuse(sqlerr.New(sqlerr.ProtocolViolation, "invalid DESCRIBE message subtype %d", m.ObjectType))
	}
	switch {
	case err != nil:
		return err
	case fields == nil:
		return c.send(&pgproto3.NoData{})
	}
	return c.RowDescription(fields)
}

func checkEncoding(sql string) error {
	if utf8.ValidString(sql) {
		return nil
	}
	for {
		r, size := utf8.DecodeRuneInString(sql)
		if r == utf8.RuneError && size == 1 {
			return sqlerr.New(sqlerr.CharacterNotInRepertoire, `invalid byte sequence for encoding "UTF8": 0x%02x`, sql[0]).
				WithHint("Send statements in UTF-8.")
		}
		sql = sql[size:]
	}
}

// report sends the error of a message, and fails if the connection must end instead.
func (c *conn) report(kind byte, err error) error {
	if c.err != nil || errors.Is(err, errLost) || c.isStopped() {
		return errLost
	}
	e := sqlerr.From(err)
	c.sendError("ERROR", e, characters(c.session.Text(), e.Position))
	c.skipping = kind != 'Q' && kind != 'S' && kind != 'F'
	// A client that pipelines, or is still sending its message, learns of it at once.
	if c.skipping || c.unread > 0 {
		return c.Flush()
	}
	return nil
}

// characters turns a position in bytes into one in characters. Both count from 1.
func characters(sql string, position int) int {
	if position <= 0 || position > len(sql)+1 {
		return 0
	}
	return utf8.RuneCountInString(sql[:position-1]) + 1
}
