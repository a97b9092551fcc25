package load

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/jackc/pgx/v5/pgconn"

	"tocsin/cmd/tocsin/client"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// table is where the rows go.
type table struct {
	// name is spelled for SQL.
	name string
	// columns is nil while the table is missing. Only names and types are set.
	columns column.Schema
}

// describe looks up the table that an argument names.
func describe(ctx context.Context, conn *pgconn.PgConn, argument string) (table, error) {
	name := client.TableName(argument)
	t := table{name: column.QuoteName(name)}
	description, err := conn.Prepare(ctx, "", "SELECT * FROM "+t.name, nil)
	if err != nil {
		// An engine made with LIKE takes the columns of its source, and cannot be read.
		engine := conn.ExecParams(ctx, "SELECT source FROM tocsin.engines WHERE name = $1", [][]byte{[]byte(name)}, nil, nil, nil).Read()
		if len(engine.Rows) == 1 {
			description, err = conn.Prepare(ctx, "", "SELECT * FROM "+column.QuoteName(string(engine.Rows[0][0])), nil)
		} else if e, ok := errors.AsType[*pgconn.PgError](err); ok && e.Code == string(sqlerr.UndefinedTable) {
			return t, nil
		}
	}
	if err != nil {
		return t, client.Explain(err)
	}
	for _, c := range client.Columns(description) {
		t.columns = append(t.columns, column.Column{Name: c.Name, Type: c.Type()})
	}
	return t, nil
}

// fold makes "Device ID " into device_id.
func fold(name string) string {
	return strings.Join(strings.FieldsFunc(strings.ToLower(name), func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !unicode.IsMark(r)
	}), "_")
}

// alike reports whether two names differ only in case, spaces and punctuation.
func alike(a, b string) bool {
	return a == b || fold(a) != "" && squeeze(a) == squeeze(b)
}

func squeeze(name string) string { return strings.ReplaceAll(fold(name), "_", "") }

func listed(names []string, name string) bool {
	return slices.ContainsFunc(names, func(n string) bool { return alike(n, name) })
}

// place finds the column that a file's column belongs in, or returns -1.
func (t *table) place(name string) int {
	if place := t.columns.Index(name); place >= 0 {
		return place
	}
	return slices.IndexFunc(t.columns, func(c column.Column) bool { return alike(c.Name, name) })
}

func (l *loader) renamed(name string) string {
	if to, ok := l.Rename[name]; ok {
		return to
	}
	for from, to := range l.Rename {
		if alike(from, name) {
			return to
		}
	}
	return name
}

// leftOut is true of an ignored field, and of one with neither name nor values.
func (l *loader) leftOut(d *field) bool {
	return d.unwanted || listed(l.Ignore, d.name) || d.name == "" && d.kinds == [len(d.kinds)]int64{}
}

// plan matches a file's fields with the table's columns, and settles how to read each.
func (l *loader) plan(ctx context.Context, f *file) error {
	for _, d := range f.fields {
		if place := l.table.place(l.renamed(d.name)); place >= 0 && !l.leftOut(d) {
			d.target = &l.table.columns[place]
		}
	}
	if !l.creating && !f.exact {
		if err := l.joinDateAndTime(f); err != nil {
			return err
		}
	}
	var unknown, unfilled []string
	owners := make([]*field, len(l.table.columns))
	for _, d := range f.fields {
		if l.leftOut(d) {
			continue
		}
		if d.target == nil && d.namesake != "" && l.table.place(l.renamed(d.namesake)) >= 0 {
			return fmt.Errorf("two columns are named %q, and the table has no column %q for the second\nGive it one with --rename %s=TO, or use --ignore %[3]s",
				d.namesake, d.name, strconv.Quote(d.name))
		}
		if d.target == nil {
			unknown = append(unknown, strconv.Quote(d.name))
			continue
		}
		place := l.table.columns.Index(d.target.Name)
		if owners[place] != nil {
			return fmt.Errorf("the columns %q and %q both belong in %s\nRename one of them", owners[place].name, d.name, d.target.Name)
		}
		owners[place] = d
		if err := l.settle(f, d); err != nil {
			return err
		}
	}
	for place, c := range l.table.columns {
		if owners[place] == nil {
			unfilled = append(unfilled, c.Name)
		}
	}
	switch extra, lacking := strings.Join(unknown, ", "), strings.Join(unfilled, ", "); {
	case len(unfilled) == len(owners) && extra == "":
		return errors.New("the file has no columns to load")
	case extra != "" && lacking != "":
		return fmt.Errorf("the table has no column %s, and the file has no column %s\nMatch them with --rename FROM=TO, or use --ignore COLUMN", extra, lacking)
	case extra != "":
		f.note("the table has no column %s, which is left out", extra)
	case lacking != "":
		f.note("the file has no column %s, which gets its default", lacking)
	}
	return l.settleClocks(ctx, f)
}

func (l *loader) settle(f *file, d *field) error {
	kind := d.target.Type.Kind
	if d.verbatim = f.exact || d.declared.Kind == kind && d.clock == nil; d.verbatim {
		return nil
	}
	if (kind == column.Timestamp || kind == column.Date) && d.zoned.row != 0 {
		f.note("column %s has no time zone, so times that name one are stored as in %s (--timezone)", d.target.Name, l.zone)
	}
	if d.mark = '.'; isNumber(kind) || isMoment(kind) && l.Epoch != "" {
		if err := l.settleMark(f, d); err != nil {
			return err
		}
	}
	if isMoment(kind) {
		return l.settleOrder(f, d)
	}
	return nil
}

// design gives the missing table every column of every file, and returns the
// statement that creates it.
func (l *loader) design(files []*file) (string, error) {
	if l.Epoch != "" {
		return "", fmt.Errorf("--epoch cannot tell which numbers are times\nCreate the table %s first, with a timestamp column for them", l.table.name)
	}
	typed := false
	for _, f := range files {
		for i, d := range f.fields {
			if l.leftOut(d) {
				continue
			}
			if fold(d.name) == "" && !d.exported {
				d.name = "column" + strconv.Itoa(i+1)
			}
			typed = typed || f.rows > 0 || d.declared.Kind != 0
			t, err := l.infer(f, d)
			if err != nil {
				return "", fmt.Errorf("%s: %w", f.name, err)
			}
			name := l.renamed(d.name)
			place := l.table.columns.Index(name)
			if !d.exported {
				name, place = fold(name), l.table.place(name)
			}
			if place >= 0 {
				l.table.columns[place].Type = wider(l.table.columns[place].Type, t)
			} else {
				l.table.columns = append(l.table.columns, column.Column{Name: name, Type: t})
			}
		}
	}
	if !typed {
		return "", fmt.Errorf("the table %s does not exist, and there are no rows to tell its types from", l.table.name)
	}
	definitions := make([]string, len(l.table.columns))
	for i := range l.table.columns {
		c := &l.table.columns[i]
		if c.Type.Kind == 0 {
			c.Type = column.Of(column.Text)
		}
		definitions[i] = column.QuoteName(c.Name) + " " + c.Type.String()
	}
	return "CREATE TABLE " + l.table.name + " (" + strings.Join(definitions, ", ") + ")", nil
}

// infer returns the type that holds a field's values. It has no Kind if there are none.
func (l *loader) infer(f *file, d *field) (t column.Type, err error) {
	if listed(l.Text, d.name) || listed(l.Text, l.renamed(d.name)) {
		return column.Of(column.Text), nil
	}
	if d.declared.Kind != 0 {
		return d.declared, nil
	}
	var typed int64
	for k, n := range d.kinds {
		if kind := column.Kind(k); n > 0 {
			if t = wider(t, column.Of(kind)); isNumber(kind) || isMoment(kind) {
				typed += n
			}
		}
	}
	switch words := d.kinds[column.Text]; {
	case words > 0 && typed > words:
		return t, d.word.refuse(d.name, "is text, unlike most of its column\nGive it to --null if it means no value, or keep the column as text with --text %s",
			strconv.Quote(d.name))
	case t.Kind == column.Varchar:
		t.Kind = column.Text
	case t.Kind == column.Numeric:
		t.Precision = column.MaxNumericDigits
	case t.Kind == column.Int8 && d.eitherMark.row != 0:
		// 1.000 is an integer only if its mark separates thousands.
		if err = l.settleMark(f, d); strings.IndexByte(d.eitherMark.text, d.mark) >= 0 {
			t.Kind = column.Float8
		}
	}
	return t, err
}

// wider returns a type that holds the values of both.
func wider(a, b column.Type) column.Type {
	if a.Kind > b.Kind {
		a, b = b, a
	}
	switch {
	case a.Kind == 0 || a == b:
		return b
	case a.Kind == b.Kind && a.Kind != column.Numeric, a.Kind.IsInteger() && b.Kind.IsInteger(), isMoment(a.Kind) && isMoment(b.Kind):
		return column.Of(b.Kind)
	case a.Kind.IsInteger() && b.Kind == column.Numeric && b.Precision != column.Unspecified:
		return column.Type{Kind: column.Numeric, Precision: column.MaxNumericDigits, Scale: b.Scale}
	case a.Kind.IsInteger() && b.Kind == column.Numeric:
		return b
	case isNumber(a.Kind) && isNumber(b.Kind):
		return column.Of(column.Float8)
	}
	return column.Of(column.Text)
}
