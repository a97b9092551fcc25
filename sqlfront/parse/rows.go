package parse

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// Arguments is what one run of an Insert needs.
type Arguments struct {
	// Values are the parameters, with nil for NULL.
	Values [][]byte
	// Formats is as in a Bind message: none (text), one for all, or one each.
	Formats []int16
	// Types is the result of ParameterTypes.
	Types []uint32
	Zone  *time.Location
	Now   time.Time
	// Default appends the default of c to v, n times.
	Default func(v *column.Vector, c column.Column, n int) error
}

// Rows makes the rows of one run of an Insert.
type Rows struct {
	reader cellReader
	table  column.Schema
	places []int
	args   Arguments
	done   int
	// bound counts the bytes of parameters in this row, which may repeat one.
	bound int
	// source and cast hold a value on its way through casts.
	source, cast column.Vector
}

// places finds the place in the table of each value of a row.
func (in *Insert) places(table column.Schema) ([]int, error) {
	places := make([]int, 0, min(in.width, len(table)))
	for _, name := range in.Columns {
		place := table.Index(name.Value)
		if place < 0 || table[place].Hidden {
			return nil, sqlerr.New(sqlerr.UndefinedColumn, "column %q of relation %q does not exist", name.Value, in.Table.Value).
				At(name.Position).Suggest(name.Value, table.Pick(table.Visible()).Names(), "")
		}
		if slices.Contains(places, place) {
			return nil, sqlerr.New(sqlerr.DuplicateColumn, "column %q specified more than once", name.Value).At(name.Position)
		}
		places = append(places, place)
	}
	for place := 0; in.Columns == nil && place < len(table) && len(places) < in.width; place++ {
		if !table[place].Hidden {
			places = append(places, place)
		}
	}
	switch {
	case in.width > len(places):
		return nil, sqlerr.New(sqlerr.SyntaxError, "INSERT has more expressions than target columns").At(in.values + 1)
	case in.width < len(places):
		return nil, sqlerr.New(sqlerr.SyntaxError, "INSERT has more target columns than expressions").At(in.Columns[in.width].Position)
	}
	return places, nil
}

// Fills reports whether the statement has a value, or DEFAULT, for the column at a place.
func (in *Insert) Fills(table column.Schema, place int) bool {
	places, _ := in.places(table)
	return slices.Contains(places, place)
}

// Open starts a run into a table with these columns.
func (in *Insert) Open(table column.Schema, args Arguments) (Rows, error) {
	if in.Parameters > min(len(args.Values), len(args.Types)) {
		return Rows{}, sqlerr.New(sqlerr.UndefinedParameter, "there is no parameter $%d", in.Parameters)
	}
	places, err := in.places(table)
	return Rows{reader: in.reader(), table: table, places: places, args: args}, err
}

func (in *Insert) reader() cellReader {
	return cellReader{lexer: newLexer(in.text, in.values), casts: in.casts}
}

// Fill appends whole rows to b, which has all the table's columns, until it is
// full, and reports whether rows are left. After an error b is of no use.
func (r *Rows) Fill(b *column.Batch) (more bool, err error) {
	most := r.table.RowsThatFit(r.places)
	for n := 0; n < most && r.reader.kind != endToken && b.Size() < column.BatchBytes; n++ {
		r.done++
		r.bound = 0
		for _, place := range r.places {
			var c cell
			r.reader.next() // "(" or ","
			r.reader.cell(&c)
			if err := r.appendCell(b.Columns[place], &r.table[place], &c); err != nil {
				return false, r.blame(err, &r.table[place], &c)
			}
		}
		r.reader.next() // ")"
		r.reader.take(",")
	}
	return r.reader.kind != endToken, b.Complete(r.table, r.args.Default)
}

func (r *Rows) blame(err error, target *column.Column, c *cell) error {
	e := sqlerr.From(err).At(c.start + 1)
	e.Where = fmt.Sprintf("VALUES, row %d, column %s: %s", r.done, target.Name,
		column.Excerpt(view(r.reader.text[c.start:r.reader.passed])))
	return e
}

func (r *Rows) appendCell(v *column.Vector, target *column.Column, c *cell) error {
	if c.kind == defaultCell {
		return r.args.Default(v, *target, 1)
	}
	if err := checkCell(c, target, r.args.Types); err != nil {
		return err
	}
	switch {
	case c.cast.Kind == 0 || c.cast == v.Type:
		return r.appendValue(v, c)
	case c.cast == column.Of(column.Numeric):
		// No vector holds such a number, so it passes through as text.
		if err := r.appendValue(retype(&r.cast, column.Of(column.Text)), c); err != nil {
			return err
		}
		if r.cast.IsNull(0) {
			v.AppendNull()
			return nil
		}
		return v.ParseNumber(r.cast.Bytes(0))
	}
	if err := r.appendValue(retype(&r.cast, c.cast), c); err != nil {
		return err
	}
	return v.AppendCast(&r.cast, 0, 1, r.args.Zone)
}

func retype(v *column.Vector, t column.Type) *column.Vector {
	v.Reset()
	v.Type = t
	return v
}

// appendValue appends the cell's value before any cast, in v's type.
func (r *Rows) appendValue(v *column.Vector, c *cell) error {
	switch c.kind {
	case numberCell:
		return v.ParseNumber(view(c.text))
	case stringCell:
		text, _ := unquote(c.text, &r.reader.scratch)
		return v.ParseText(text, r.args.Zone)
	case parameterCell:
		return r.appendParameter(v, c.parameter-1)
	case nullCell:
		v.AppendNull()
		return nil
	case nowCell:
		retype(&r.source, column.Of(column.TimestampTZ)).AppendInt(r.args.Now.UnixMicro())
	default:
		retype(&r.source, column.Of(column.Bool)).AppendBool(c.kind == trueCell)
	}
	return v.AppendCast(&r.source, 0, 1, r.args.Zone)
}

func (r *Rows) appendParameter(v *column.Vector, i int) (err error) {
	data, formats := r.args.Values[i], r.args.Formats
	if data == nil {
		v.AppendNull()
		return nil
	}
	const mostBound = 256 << 20
	if r.bound += len(data); r.bound > mostBound {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "the parameters of one row are longer than the limit of 256 MiB")
	}
	binary := len(formats) > 0 && formats[min(i, len(formats)-1)] != 0
	kind, _ := parameterKind(r.args.Types[i])
	into := v
	switch {
	case kind == column.Numeric:
		if binary {
			if r.reader.scratch, err = column.NumericText(r.reader.scratch[:0], data); err != nil {
				return err
			}
			data = r.reader.scratch
		}
		return v.ParseNumber(data)
	case kind.IsText():
		binary = false
	case kind != v.Type.Kind:
		into = retype(&r.source, column.Of(kind))
	}
	if binary {
		err = into.ParseBinary(data)
	} else {
		err = into.ParseText(data, r.args.Zone)
	}
	if err != nil || into == v {
		return err
	}
	return v.AppendCast(into, 0, 1, r.args.Zone)
}

// Types that clients declare and that no column has.
const (
	nameOID    = 19
	unknownOID = 705
	bpcharOID  = 1042
)

func parameterKind(oid uint32) (column.Kind, bool) {
	if oid == nameOID || oid == bpcharOID {
		return column.Text, true
	}
	return column.KindOf(oid)
}

// checkCell refuses a value whose type cannot be stored in the column.
func checkCell(c *cell, target *column.Column, types []uint32) error {
	kind := c.cast.Kind
	switch {
	case c.kind == parameterCell:
		declared, ok := parameterKind(types[c.parameter-1])
		switch {
		case !ok:
			return sqlerr.New(sqlerr.FeatureNotSupported, "parameter $%d has a type that cannot be stored (OID %d)", c.parameter, types[c.parameter-1]).
				WithHint("Declare it as %s, or leave its type unspecified.", target.Type.Kind.Name())
		case kind == 0:
			kind = declared
		case !declared.IsText() && !column.Assignable(declared, kind):
			return sqlerr.New(sqlerr.CannotCoerce, "cannot cast type %s to %s", declared.Name(), kind.Name())
		}
	case kind != 0:
	case c.kind == numberCell:
		kind = column.Numeric
	case c.kind == trueCell || c.kind == falseCell:
		kind = column.Bool
	case c.kind == nowCell:
		kind = column.TimestampTZ
	default:
		return nil
	}
	if column.Assignable(kind, target.Type.Kind) {
		return nil
	}
	if c.kind == numberCell && c.cast.Kind == 0 {
		kind = numberKind(c.text)
	}
	return sqlerr.New(sqlerr.DatatypeMismatch, "column %q is of type %s but expression is of type %s",
		target.Name, target.Type.Kind.Name(), kind.Name()).WithHint("You will need to rewrite or cast the expression.")
}

func numberKind(text string) column.Kind {
	switch n, err := strconv.ParseInt(text, 10, 64); {
	case err != nil:
		return column.Numeric
	case n != int64(int32(n)):
		return column.Int8
	}
	return column.Int4
}

// ParameterTypes checks the statement against a table, and returns the type
// of every parameter: the one declared or, where that is missing, 0 or unknown,
// the one that its first use asks for.
func (in *Insert) ParameterTypes(table column.Schema, declared []uint32) ([]uint32, error) {
	places, err := in.places(table)
	if err != nil {
		return nil, err
	}
	types := make([]uint32, max(len(declared), in.Parameters))
	copy(types, declared)
	open := func(oid uint32) bool { return oid == 0 || oid == unknownOID }
	for r := in.reader(); r.kind != endToken; r.take(",") {
		for _, place := range places {
			var c cell
			r.next()
			if r.cell(&c); c.kind == parameterCell && open(types[c.parameter-1]) {
				if types[c.parameter-1] = table[place].Type.Kind.OID(); c.cast.Kind != 0 {
					types[c.parameter-1] = c.cast.Kind.OID()
				}
			}
			if err := checkCell(&c, &table[place], types); err != nil {
				return nil, sqlerr.From(err).At(c.start + 1)
			}
		}
		r.next()
	}
	if i := slices.IndexFunc(types, open); i >= 0 {
		return nil, sqlerr.New(sqlerr.IndeterminateDatatype, "could not determine data type of parameter $%d", i+1)
	}
	return types, nil
}
