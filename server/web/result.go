package web

import (
	"bytes"
	"strconv"
	"time"

	"tocsin/sqlfront/plan"
	"tocsin/sqlfront/query/value"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

const (
	// An answer is sent in parts of this size. One that fails before its first gets an error's status.
	partSize   = 64 << 10
	maxNotices = 1000
)

// result writes the answer to one statement as JSON: it is a sqlfront.Receiver.
type result struct {
	// spill, if set, takes the text so far. Otherwise that may grow to maxKept.
	spill func([]byte) error

	text    []byte
	fields  []column.Kind
	rows    int
	tag     string
	notices []notice
	moment  column.Vector
}

type notice struct {
	Severity string `json:"severity"`
	Message  string `json:"message"`
	Hint     string `json:"hint,omitempty"`
}

func appendString(b []byte, s string) []byte { return column.AppendJSONString(b, []byte(s)) }

// RowDescription starts the answer.
func (r *result) RowDescription(fields []plan.Field) error {
	r.text, r.fields = append(r.text, `{"columns":[`...), []column.Kind{}
	for i, f := range fields {
		t := value.ByOID(f.Type)
		if t == nil {
			t = value.ByName("text")
		}
		kind, _ := column.KindOf(f.Type) // 0 for a type that no column has
		r.fields = append(r.fields, kind)
		if i > 0 {
			r.text = append(r.text, ',')
		}
		r.text = appendString(append(r.text, `{"name":`...), f.Name)
		r.text = append(appendString(append(r.text, `,"type":`...), t.Title), '}')
	}
	r.text = append(r.text, `],"rows":[`...)
	return nil
}

// DataRow adds a row.
func (r *result) DataRow(cells [][]byte) error {
	r.rows++
	if r.rows > 1 {
		r.text = append(r.text, ',')
	}
	r.text = append(r.text, '[')
	for i, cell := range cells {
		if i > 0 {
			r.text = append(r.text, ',')
		}
		r.text = r.appendCell(r.text, r.fields[i], cell)
	}
	r.text = append(r.text, ']')
	switch text := r.text; {
	case r.spill != nil && len(text) >= partSize:
		r.text = text[:0]
		return r.spill(text)
	case r.spill == nil && len(text) > maxKept:
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "the answer is too long to be kept for an %s", keyHeader).
			WithHint("Return at most %d MB, or leave out the header.", maxKept>>20)
	}
	return nil
}

// appendCell turns PostgreSQL's text into the value that to_json gives. An array stays text.
func (r *result) appendCell(b []byte, kind column.Kind, cell []byte) []byte {
	switch {
	case cell == nil:
		return append(b, "null"...)
	case kind == 0:
	case kind == column.Bool:
		return strconv.AppendBool(b, cell[0] == 't')
	case kind == column.JSON, kind == column.JSONB:
		return append(b, cell...)
	case kind.IsInteger(), kind == column.Float4, kind == column.Float8, kind == column.Numeric:
		if last := cell[len(cell)-1]; last >= '0' && last <= '9' { // as NaN and Infinity do not end
			return append(b, cell...)
		}
	case kind.IsTimestamp():
		r.moment.Reset()
		r.moment.Type = column.Of(kind)
		if r.moment.ParseText(cell, time.UTC) == nil {
			return r.moment.FormatJSON(b, 0, time.UTC)
		}
	}
	return column.AppendJSONString(b, cell)
}

// CommandComplete keeps the tag.
func (r *result) CommandComplete(tag string) error {
	r.tag = tag
	return nil
}

// Notice keeps a notice for the end.
func (r *result) Notice(n sqlerr.Notice) {
	severity := "NOTICE"
	if n.Warning {
		severity = "WARNING"
	}
	if len(r.notices) < maxNotices {
		r.notices = append(r.notices, notice{severity, n.Message, n.Hint})
	}
}

// end returns the rest of the answer, which has an error in place of the tag if the statement has failed.
func (r *result) end(failure error) []byte {
	b := r.text
	if r.fields == nil {
		b = append(b, `{"columns":[],"rows":[`...)
	}
	if failure == nil {
		b = appendString(append(b, `],"tag":`...), r.tag)
	} else {
		b = append(append(b, `],"error":`...), bytes.TrimSpace(jsonText(native{}.refusal(0, sqlerr.From(failure))))...)
	}
	b = append(append(b, `,"notices":`...), bytes.TrimSpace(jsonText(append([]notice{}, r.notices...)))...)
	return append(b, "}\n"...)
}
