package translate

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"tocsin/sqlfront/query/builtin"
	"tocsin/sqlfront/query/cast"
	"tocsin/sqlfront/query/syntax"
	"tocsin/sqlfront/query/value"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// coerce casts e, which must be castable, keeping or choosing a representation.
func (t *translator) coerce(e *expr, to *value.Type) *expr { return t.converted(e, to, t.b.Coerce) }

// represent is coerce to exactly that representation.
func (t *translator) represent(e *expr, to *value.Type) *expr { return t.converted(e, to, t.b.Cast) }

func (t *translator) converted(e *expr, to *value.Type, cast func(builtin.Term, *value.Type) builtin.Term) *expr {
	if to == value.Any || e.Type == to {
		return e
	}
	if e.param > 0 {
		if known := t.Params[e.param-1]; known != nil && !known.Is(to) {
			panic(fault(e.pos, "42P08", "inconsistent types deduced for parameter $%d", e.param).WithDetail("%s versus %s", known.Title, to.Title))
		}
		t.Params[e.param-1] = value.ByOID(to.OID)
		return leaf(builtin.Raw(to, e.SQL), e.pos)
	}
	if e.Type == value.Unknown && t.nested == 0 {
		t.pos = e.pos
	}
	term := cast(e.Term, to)
	if term.Type == e.Type {
		return e
	}
	result := derive(term, e)
	switch {
	case e.Type.Is(to):
		result.typmod, result.table, result.number = e.typmod, e.table, e.number
	case e.stored != nil && e.Type == value.Timestamp && to == value.TimestampTZ:
		result.stored = &stored{e.stored.bounds, e.stored.place, true}
	case e.Type.IsInteger() && (to == value.Int8 || to == value.Int4):
		result.stored = e.stored
	}
	return result
}

// typed makes text of a literal or a parameter whose type is still open.
func (t *translator) typed(e *expr) *expr {
	if e.param > 0 && t.Params[e.param-1] != nil {
		return t.coerce(e, t.Params[e.param-1])
	}
	if e.Type == value.Unknown {
		return t.coerce(e, value.Text)
	}
	return e
}

// require casts the argument of a construct as an assignment would.
func (t *translator) require(e *expr, to *value.Type, construct string) *expr {
	if cast.Castable(e.Type, to) < cast.Assignment {
		panic(fault(e.pos, sqlerr.DatatypeMismatch, "argument of %s must be type %s, not type %s", construct, to.Title, e.Type.Title))
	}
	return t.coerce(e, to)
}

// assign casts a value that is to be stored in c.
func (t *translator) assign(e *expr, c column.Column) *expr {
	to := value.OfColumn(c.Type)
	if cast.Castable(e.Type, to) < cast.Assignment {
		panic(fault(e.pos, sqlerr.DatatypeMismatch, `column "%s" is of type %s but expression is of type %s`, c.Name, to.Title, e.Type.Title).
			WithHint("You will need to rewrite or cast the expression."))
	}
	return t.modify(t.coerce(e, to.General()), c.Type.Typmod(), false)
}

func (t *translator) modify(e *expr, typmod int32, explicit bool) *expr {
	if e.typmod == typmod {
		return e
	}
	result := derive(t.b.Modify(e.Term, typmod, explicit), e)
	result.typmod = typmod
	return result
}

// common returns the type and typmod that the values of a construct share.
func (t *translator) common(es []*expr, construct string) (*value.Type, int32) {
	common, clash := cast.Common(types(es))
	if clash >= 0 {
		code := sqlerr.DatatypeMismatch
		if es[clash].Type.Category == common.Category {
			code = sqlerr.CannotCoerce
		}
		panic(fault(es[clash].pos, code, "%s types %s and %s cannot be matched", construct, common.Title, es[clash].Type.Title))
	}
	if slices.ContainsFunc(es, func(e *expr) bool { return e.Type == value.Unknown && (e.Const == nil || !e.Const.Null) }) {
		common = common.General() // a numeric in quotes has a scale of its own
	}
	if slices.ContainsFunc(es, func(e *expr) bool { return !e.Type.Is(common) || e.typmod != es[0].typmod }) {
		return common, -1
	}
	return common, es[0].typmod
}

// unify casts values to their common type.
func (t *translator) unify(es []*expr, construct string) ([]*expr, int32) {
	common, typmod := t.common(es, construct)
	return each(es, func(e *expr) *expr { return t.represent(e, common) }), typmod
}

// cast is an explicit cast.
func (t *translator) cast(e *expr, to *value.Type, pos int) *expr {
	if cast.Castable(e.Type, to) == cast.Never {
		panic(fault(pos, sqlerr.CannotCoerce, "cannot cast type %s to %s", e.Type.Title, to.Title))
	}
	return t.coerce(e, to)
}

func (t *translator) typeCast(c *pg.TypeCast, s *scope) *expr {
	t.at(c.TypeName.Location)
	to, typmod := syntax.TypeNamed(c.TypeName)
	var e *expr
	if array := c.Arg.GetAArrayExpr(); array != nil && to.Rep == value.RepList {
		e = t.array(array, s, to.Elem)
	} else {
		e = t.expr(c.Arg, s)
	}
	if to == value.Interval && typmod >= 0 {
		return t.restrictedInterval(e, typmod)
	}
	return t.modify(t.cast(e, to, t.at(c.Location)), typmod, true)
}

// restrictedInterval is a cast such as INTERVAL '5' MINUTE.
func (t *translator) restrictedInterval(e *expr, typmod int32) *expr {
	unit := syntax.SmallestField(typmod)
	if e.Type == value.Unknown && e.Const != nil && !e.Const.Null {
		text := syntax.WithHours(e.Const.Text(), typmod)
		e = t.literal(value.Interval, value.FromParts(value.Must(column.ParseInterval(text, unit))))
	}
	if e = t.cast(e, value.Interval, t.pos); unit != "second" {
		e = t.call("date_trunc", t.literal(value.Text, value.String(unit)), e)
	}
	return t.modify(e, typmod, true)
}
