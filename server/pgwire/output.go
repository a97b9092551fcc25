package pgwire

import (
	"cmp"
	"io"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"

	"tocsin/sqlfront/plan"
	"tocsin/storage/sqlerr"
)

// flushAt is how much output is held before it is written. The write blocks
// while the client does not read, and so holds up the statement behind it.
const flushAt = 64 << 10

// output encodes and buffers messages to the client. With conn's CopyIn and
// Hangup, its exported methods implement sqlfront.Client.
type output struct {
	to  io.Writer
	buf []byte
	// err is errLost from the first failed write on.
	err     error
	writing activity

	// The frequent messages are kept here, so that sending one allocates nothing.
	row      pgproto3.DataRow
	data     pgproto3.CopyData
	complete pgproto3.CommandComplete
	status   pgproto3.ReadyForQuery
}

func (o *output) send(message pgproto3.BackendMessage) error {
	if o.err != nil {
		return o.err
	}
	buf, err := message.Encode(o.buf)
	if err != nil {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "the answer does not fit in a protocol message: %s", err).
			WithHint("Select fewer or smaller columns.")
	}
	o.buf = buf
	if len(buf) >= flushAt {
		return o.Flush()
	}
	return nil
}

func (o *output) Flush() error {
	if o.err != nil || len(o.buf) == 0 {
		return o.err
	}
	o.writing.begin()
	if _, err := o.to.Write(o.buf); err != nil {
		o.err = errLost
	}
	o.writing.end()
	o.buf = o.buf[:0]
	if cap(o.buf) > 4*flushAt {
		o.buf = nil
	}
	return o.err
}

func (o *output) RowDescription(fields []plan.Field) error {
	described := make([]pgproto3.FieldDescription, len(fields))
	for i, f := range fields {
		described[i] = pgproto3.FieldDescription{
			Name: []byte(printable(f.Name)), TableOID: f.Table, TableAttributeNumber: f.Column,
			DataTypeOID: f.Type, DataTypeSize: f.Size, TypeModifier: f.Typmod, Format: f.Format,
		}
	}
	return o.send(&pgproto3.RowDescription{Fields: described})
}

func (o *output) DataRow(cells [][]byte) error {
	o.row.Values = cells
	err := o.send(&o.row)
	o.row.Values = nil
	return err
}

func (o *output) CommandComplete(tag string) error {
	o.complete.CommandTag = append(o.complete.CommandTag[:0], tag...)
	return o.send(&o.complete)
}

func (o *output) EmptyQuery() error { return o.send(&pgproto3.EmptyQueryResponse{}) }

func (o *output) Notice(n sqlerr.Notice) {
	severity, code := "NOTICE", "00000"
	if n.Warning {
		severity, code = "WARNING", "01000"
	}
	_ = o.send(&pgproto3.NoticeResponse{
		Severity: severity, SeverityUnlocalized: severity, Code: cmp.Or(string(n.Code), code),
		Message: printable(n.Message), Hint: printable(n.Hint),
	})
}

func (o *output) ParameterStatus(name, value string) {
	_ = o.send(&pgproto3.ParameterStatus{Name: name, Value: printable(value)})
}

// Notification gives 0 as the sender's pid: the server sends it, not a client.
func (o *output) Notification(channel string, payload []byte) error {
	return o.send(&pgproto3.NotificationResponse{Channel: channel, Payload: string(payload)})
}

// sendError gives the error's position in characters, or none for 0.
func (o *output) sendError(severity string, e *sqlerr.Error, position int) {
	message := &pgproto3.ErrorResponse{
		Severity: severity, SeverityUnlocalized: severity, Code: string(e.Code), Position: int32(position),
		Message: printable(e.Message), Detail: printable(e.Detail), Hint: printable(e.Hint), Where: printable(e.Where),
		TableName: printable(e.Table), ColumnName: printable(e.Column), ConstraintName: printable(e.Constraint), Routine: e.Routine,
	}
	if e.Table != "" {
		message.SchemaName = "public"
	}
	_ = o.send(message)
}

// printable makes safe a string that may quote bad input. A zero byte would
// end the field early, and drivers fail on invalid UTF-8.
func printable(s string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(s, "\uFFFD"), "\x00", "\uFFFD")
}
