package translate

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"tocsin/sqlfront/query/syntax"
	"tocsin/sqlfront/query/value"
	"tocsin/storage/sqlerr"
)

// Every collation here sorts alike. They are followed only to refuse what PostgreSQL does.

const collationMismatch sqlerr.Code = "42P21"

func collatable(t *value.Type) bool {
	return t == value.Unknown || t.Category == 'S' || t == value.NodeTree || t.Elem != nil && t.Elem.Category == 'S'
}

func (t *translator) collate(c *pg.CollateClause, s *scope) *expr {
	e := t.expr(c.Arg, s)
	t.at(c.Location)
	_, name := syntax.Qualified(c.Collname)
	if !slices.Contains([]string{"default", "C", "POSIX", "ucs_basic", "C.utf8"}, name) {
		panic(sqlerr.New(sqlerr.UndefinedObject, `collation "%s" does not exist`, name).WithHint(`Text is always sorted by code point, as in the collation "C".`))
	}
	if !collatable(e.Type) {
		value.Raise(sqlerr.DatatypeMismatch, "collations are not supported by type %s", e.Type.Title)
	}
	collated := *e
	collated.table, collated.number, collated.collation, t.collated = 0, 0, name, true
	return &collated
}

// collationOf returns the collation that COLLATE gives e or its operands, or "".
func collationOf(e *expr) (name string) {
	if e.collation != "" || e.aggregate || e.window || e.Type.Rep == value.RepStruct {
		return e.collation
	}
	for _, kid := range e.kids {
		if kid.Type == nil || !collatable(kid.Type) {
			continue
		}
		if other := collationOf(kid); name == "" {
			name = other
		} else if other != "" && other != name {
			panic(fault(kid.pos, collationMismatch, `collation mismatch between explicit collations "%s" and "%s"`, name, other))
		}
	}
	return name
}

// checkRecursiveCollation refuses a recursive term that changes a column's collation.
func checkRecursiveCollation(query string, place int, first, next *expr) {
	if !collatable(first.Type) {
		return
	}
	had, has := collationOf(first), collationOf(next)
	// A column that is not straight from a user's table may have a collation of its own.
	if had == "" && first.find(func(e *expr) bool { return e.Type == value.Name || e.item != nil && e.item.schema != "public" }) == nil {
		had = "default"
	}
	if had != "" && has != "" && had != has {
		panic(fault(first.pos, collationMismatch, `recursive query "%s" column %d has collation "%s" in non-recursive term but collation "%s" overall`, query, place+1, had, has).
			WithHint("Use the COLLATE clause to set the collation of the non-recursive term."))
	}
}
