// Package protocol tests the server message by message, as a driver sees it.
package protocol

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgproto3"

	"tocsin/tests/server"
)

// wire is a client that sends exactly what it is told to.
type wire struct {
	t *testing.T
	net.Conn
	front *pgproto3.Frontend
	key   pgproto3.CancelRequest
}

func dial(t *testing.T, address string) *wire {
	t.Helper()
	socket, err := net.Dial("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { socket.Close() })
	_ = socket.SetDeadline(time.Now().Add(server.Patience))
	return &wire{t: t, Conn: socket, front: pgproto3.NewFrontend(socket, socket)}
}

// startup makes a StartupMessage from a user, and further names and values.
func startup(user string, more ...string) *pgproto3.StartupMessage {
	parameters := map[string]string{"user": user, "database": "postgres"}
	for pair := range slices.Chunk(more, 2) {
		parameters[pair[0]] = pair[1]
	}
	return &pgproto3.StartupMessage{ProtocolVersion: pgproto3.ProtocolVersion30, Parameters: parameters}
}

// login connects to a server that trusts its clients.
func login(t *testing.T, address string) *wire {
	t.Helper()
	w := dial(t, address)
	w.send(startup("postgres"))
	if got := w.until("ReadyForQuery", 1); got[len(got)-1] != "ReadyForQuery I" {
		t.Fatalf("login gave %q", got)
	}
	return w
}

func (w *wire) send(messages ...pgproto3.FrontendMessage) {
	w.t.Helper()
	for _, m := range messages {
		w.front.Send(m)
	}
	if err := w.front.Flush(); err != nil {
		w.t.Fatal(err)
	}
}

func (w *wire) raw(b []byte) {
	w.t.Helper()
	if _, err := w.Write(b); err != nil {
		w.t.Fatal(err)
	}
}

// header returns the start of a message that claims a body of that length.
func header(kind byte, length int) []byte {
	return binary.BigEndian.AppendUint32([]byte{kind}, uint32(length+4))
}

const closed = "closed"

// next returns the next message as a line of text, or closed.
func (w *wire) next() string {
	w.t.Helper()
	m, err := w.front.Receive()
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET) {
		return closed
	}
	if err != nil {
		w.t.Fatal(err)
	}
	if key, ok := m.(*pgproto3.BackendKeyData); ok {
		w.key = pgproto3.CancelRequest{ProcessID: key.ProcessID, SecretKey: slices.Clone(key.SecretKey)}
	}
	return strings.TrimSpace(strings.TrimPrefix(fmt.Sprintf("%T", m), "*pgproto3.") + " " + contents(m))
}

// until reads up to the nth message of a kind, or to the end of the connection.
func (w *wire) until(kind string, n int) (lines []string) {
	w.t.Helper()
	for n > 0 {
		line := w.next()
		lines = append(lines, line)
		if line == closed {
			break
		}
		if strings.HasPrefix(line, kind) {
			n--
		}
	}
	return lines
}

func (w *wire) expect(want ...string) {
	w.t.Helper()
	for i, line := range want {
		if got := w.next(); got != line {
			w.t.Fatalf("after %q came %q, want %q", want[:i], got, line)
		}
	}
}

// works checks that the connection is idle, and in step with the server.
func (w *wire) works() {
	w.t.Helper()
	w.send(&pgproto3.Query{String: "SELECT 6 * 7 AS n"})
	w.expect("RowDescription n:23", "DataRow 42", "CommandComplete SELECT 1", "ReadyForQuery I")
}

// contents shows what two correct servers agree on: not the wording of errors, nor tables' OIDs.
func contents(message pgproto3.BackendMessage) string {
	var parts []string
	switch m := message.(type) {
	case *pgproto3.RowDescription:
		for _, f := range m.Fields {
			part := fmt.Sprintf("%s:%d", f.Name, f.DataTypeOID)
			if f.TypeModifier != -1 {
				part += fmt.Sprintf("(%d)", f.TypeModifier)
			}
			if f.TableOID != 0 {
				part += fmt.Sprintf("@%d/%d", f.TableAttributeNumber, f.DataTypeSize)
			}
			if f.Format != 0 {
				part += ":binary"
			}
			parts = append(parts, part)
		}
	case *pgproto3.DataRow:
		for _, value := range m.Values {
			parts = append(parts, readable(value))
		}
		return strings.Join(parts, "|")
	case *pgproto3.ErrorResponse:
		parts = []string{m.Severity, m.Code}
		if m.Code == "42601" || m.Code == "42703" {
			parts = append(parts, fmt.Sprint("at ", m.Position))
		}
	case *pgproto3.NoticeResponse:
		return m.Severity
	case *pgproto3.CommandComplete:
		return string(m.CommandTag)
	case *pgproto3.ReadyForQuery:
		return string(m.TxStatus)
	case *pgproto3.ParameterStatus:
		return m.Name + "=" + m.Value
	case *pgproto3.ParameterDescription:
		return fmt.Sprint(m.ParameterOIDs)
	case *pgproto3.CopyInResponse:
		return fmt.Sprint(m.OverallFormat, m.ColumnFormatCodes)
	case *pgproto3.CopyOutResponse:
		return fmt.Sprint(m.OverallFormat, m.ColumnFormatCodes)
	case *pgproto3.CopyData:
		return readable([]byte(strings.TrimSuffix(string(m.Data), "\n")))
	case *pgproto3.NotificationResponse:
		return m.Channel + " " + m.Payload
	case *pgproto3.NegotiateProtocolVersion:
		return fmt.Sprint(m.NewestMinorProtocol, m.UnrecognizedOptions)
	case *pgproto3.AuthenticationSASL:
		return strings.Join(m.AuthMechanisms, " ")
	}
	return strings.Join(parts, " ")
}

func readable(value []byte) string {
	switch {
	case value == nil:
		return "NULL"
	case !utf8.Valid(value), slices.ContainsFunc(value, func(b byte) bool { return b < ' ' && b != '\t' }):
		return fmt.Sprintf("0x%x", value)
	}
	return string(value)
}

// eventually waits for what the server does in its own time.
func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(server.Patience); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
