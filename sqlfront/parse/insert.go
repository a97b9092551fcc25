package parse

import (
	"strconv"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"tocsin/engine/spec"
	"tocsin/storage/column"
)

// Insert is a plain INSERT INTO [public.]table [(column, ...)] VALUES (...), ...
// in which each value is DEFAULT, or a constant, a parameter or now() with at
// most one cast. It keeps only the text, and reads it again to make the rows.
// It never changes, so it can be run many times.
type Insert struct {
	Table spec.Text
	// Columns is nil if the statement lists none.
	Columns []spec.Text
	// Rows counts the rows, and Parameters is the highest n of any $n.
	Rows, Parameters int

	// text is the query string up to the end of the statement, which starts at
	// origin; its rows start at values.
	text           string
	origin, values int
	width          int
	// casts holds the types that the statement names, by their text.
	casts map[string]column.Type
}

// Tree returns the statement as PostgreSQL's parser reads it, within the
// limits on other statements.
func (in *Insert) Tree() (*pg.Node, error) {
	if err := checkSize(len(in.text) - in.origin); err != nil {
		return nil, err
	}
	tree, err := postgresTree(in.text[in.origin:], in.origin)
	if err != nil {
		return nil, err
	}
	return tree, nil
}

// plainInsert passes a plain INSERT, or returns nil and leaves the lexer alone.
func plainInsert(from *lexer) *Insert {
	if !from.is("insert") {
		return nil
	}
	r := cellReader{lexer: *from}
	in := &Insert{origin: r.start}
	if !r.takeAll("insert", "into") {
		return nil
	}
	in.Table = r.plainName()
	if in.Table.Value == "public" && r.take(".") {
		in.Table = r.plainName()
	}
	if r.take("(") {
		for more := true; more; more = r.take(",") {
			if in.Columns = append(in.Columns, r.plainName()); !in.Columns[len(in.Columns)-1].Given() {
				return nil
			}
		}
		if !r.take(")") {
			return nil
		}
	}
	if !in.Table.Given() || !r.take("values") {
		return nil
	}
	in.values = r.start
	for more := true; more; more = r.take(",") {
		if !in.checkRow(&r) {
			return nil
		}
	}
	if !r.atStatementEnd() {
		return nil
	}
	in.text, in.casts, *from = r.text[:r.passed], r.casts, r.lexer
	return in
}

func (in *Insert) checkRow(r *cellReader) bool {
	if !r.take("(") {
		return false
	}
	width := 0
	for more := true; more; more = r.take(",") {
		var c cell
		if !r.cell(&c) {
			return false
		}
		if c.kind == stringCell && c.text[0]|0x20 == 'e' {
			if _, ok := unquote(c.text, &r.scratch); !ok {
				return false
			}
		}
		in.Parameters = max(in.Parameters, c.parameter)
		width++
	}
	if in.Rows++; in.Rows == 1 {
		in.width = width
	}
	return width == in.width && r.take(")")
}

// columnWords are keywords that may name a table or a column, and often do.
const columnWords = " time timestamp interval position precision row real int integer numeric decimal float " +
	"char character bit boolean json none out "

// plainName passes a name that needs no knowledge of the grammar to be one.
func (l *lexer) plainName() spec.Text {
	name := l.identifier()
	if l.kind == wordToken && column.IsKeyword(name) && !strings.Contains(columnWords, " "+name+" ") {
		return spec.Text{}
	}
	t := spec.Text{Value: name, Position: l.start + 1}
	l.next()
	return t
}

type cellKind uint8

const (
	numberCell cellKind = iota
	stringCell
	nullCell
	trueCell
	falseCell
	nowCell
	parameterCell
	defaultCell
)

// cell is one value of a row, as typed.
type cell struct {
	kind cellKind
	// text is a number with its sign, or a string with its quotes.
	text      string
	start     int
	parameter int
	// cast has no Kind if there is no cast.
	cast column.Type
}

type cellReader struct {
	lexer
	casts   map[string]column.Type
	scratch []byte
}

const maxParameters = 1<<16 - 1

// cell reads a value into a zero c, and reports whether it is a plain one.
func (r *cellReader) cell(c *cell) bool {
	c.start = r.start
	if r.kind == wordToken && r.take("default") {
		c.kind = defaultCell
		return true
	}
	return r.term(c, 0)
}

func (r *cellReader) term(c *cell, depth int) bool {
	const deepest = 3
	switch {
	case r.kind == numberToken:
		c.kind, c.text = numberCell, r.raw()
		r.next()
	case r.kind == stringToken:
		c.kind, c.text = stringCell, r.raw()
		r.next()
	case r.kind == parameterToken:
		c.kind = parameterCell
		if c.parameter, _ = strconv.Atoi(r.raw()[1:]); c.parameter < 1 || c.parameter > maxParameters {
			return false
		}
		r.next()
	case r.is("-") || r.is("+"):
		// A cast binds tighter than a sign, so none may follow.
		sign := r.start
		r.next()
		c.kind, c.text = numberCell, r.text[sign:r.end]
		plain := r.kind == numberToken && r.start == sign+1
		r.next()
		return plain
	case depth < deepest && r.take("("):
		if !r.term(c, depth+1) || !r.take(")") {
			return false
		}
	case depth < deepest && r.takeAll("cast", "("):
		if !r.term(c, depth+1) || !r.take("as") || !r.castTo(c) || !r.take(")") {
			return false
		}
	case !r.word(c):
		return false
	}
	if r.kind != symbolToken {
		// Also refuses 1as, which PostgreSQL does not split into two tokens.
		return r.start > r.passed
	}
	return !r.take("::") || r.castTo(c)
}

func (r *cellReader) word(c *cell) bool {
	switch {
	case r.take("null"):
		c.kind = nullCell
	case r.take("true"):
		c.kind = trueCell
	case r.take("false"):
		c.kind = falseCell
	case r.take("current_timestamp") || r.takeAll("now", "(", ")"):
		c.kind = nowCell
	default:
		if c.kind = stringCell; !r.castTo(c) || r.kind != stringToken {
			return false
		}
		c.text = r.raw()
		r.next()
	}
	return true
}

// castTo reads a type, and reports whether casting c to it is an assignment
// cast or the type's input function.
func (r *cellReader) castTo(c *cell) bool {
	start := r.start
	if c.cast.Kind != 0 || r.kind != wordToken {
		return false
	}
	name, modifiers, ok := r.typeName(make([]int, 0, 2))
	if !ok {
		return false
	}
	text := r.text[start:r.passed]
	if c.cast, ok = r.casts[text]; !ok {
		const mostCasts = 4096
		if c.cast, ok = castType(name, modifiers); !ok || len(r.casts) == mostCasts {
			return false
		}
		if r.casts == nil {
			r.casts = map[string]column.Type{}
		}
		r.casts[text] = c.cast
	}
	switch c.kind {
	case numberCell:
		return column.Assignable(column.Numeric, c.cast.Kind)
	case trueCell, falseCell:
		return column.Assignable(column.Bool, c.cast.Kind)
	case nowCell:
		return column.Assignable(column.TimestampTZ, c.cast.Kind)
	}
	return true
}

func (r *cellReader) typeName(modifiers []int) (name string, _ []int, ok bool) {
	switch name = r.raw(); {
	case r.takeAll("double", "precision"):
		return "float8", nil, true
	case r.takeAll("character", "varying"):
		return "varchar", nil, true
	}
	isTimestamp, isTime := r.is("timestamp"), r.is("time")
	if r.next(); r.take("(") {
		for more := true; more; more = r.take(",") {
			n, err := strconv.ParseInt(r.raw(), 10, 16)
			if err != nil || len(modifiers) == cap(modifiers) {
				return "", nil, false
			}
			modifiers = append(modifiers, int(n))
			r.next()
		}
		if !r.take(")") {
			return "", nil, false
		}
	}
	if isTimestamp && r.takeAll("with", "time", "zone") {
		name = "timestamptz"
	} else if isTimestamp || isTime {
		r.takeAll("without", "time", "zone")
	}
	return name, modifiers, true
}

// castType leaves out varchar(n), to which a cast cuts where an assignment
// fails. A numeric with no precision holds any number.
func castType(name string, modifiers []int) (column.Type, bool) {
	l := newLexer(name, 0)
	if name = l.identifier(); len(modifiers) == 0 && (name == "numeric" || name == "decimal") {
		return column.Of(column.Numeric), true
	}
	t, err := column.TypeNamed(name, modifiers)
	return t, err == nil && (t.Kind != column.Varchar || len(modifiers) == 0)
}
