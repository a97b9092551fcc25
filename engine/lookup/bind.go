// Package lookup is the LOOKUP clause: it binds its names, keeps an engine's own
// copy of each table, and gives rows and keys their looked-up values. It knows
// nothing of expressions, alerts, or the store that the tables come from.
package lookup

import (
	"slices"
	"strings"

	"tocsin/engine/spec"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// maxLookups is the most that an engine may have.
const maxLookups = 8

// Tables is an engine's lookups. Columns are numbered in the order in which Find
// is first asked for them, and all must have been found before the first Edit.
type Tables struct {
	tables  []*table
	columns []lookedUp
	// joined has the last Join's values of each column, and scratch one packed key.
	joined  []*column.Vector
	missing []uint8
	scratch []byte
}

// lookedUp is a column of a table that the engine reads.
type lookedUp struct {
	column.Column
	table, place int
}

// origin is where a USING name has its value: a place among the columns given to
// Join or, if lookedUp, the number of a column of an earlier lookup.
type origin struct {
	lookedUp bool
	place    int
}

// Bind checks a definition's lookups, whose USING may name its KEY columns. It returns
// nil if there are none. keys is those columns.
func Bind(def *spec.Definition, keys column.Schema) (*Tables, error) {
	return bind(def, keys, "KEY column")
}

// BindToRows is Bind for lookups whose USING may name any column of the input.
func BindToRows(def *spec.Definition, input column.Schema) (*Tables, error) {
	return bind(def, input, "column of the input")
}

func bind(def *spec.Definition, given column.Schema, what string) (*Tables, error) {
	if len(def.Lookups) == 0 {
		return nil, nil
	}
	if len(def.Lookups) > maxLookups {
		return nil, sqlerr.New(sqlerr.ProgramLimitExceeded, "an engine can have at most %d lookups", maxLookups).
			At(def.Lookups[maxLookups].Table.Position).WithHint("Merge some of the tables into one.")
	}
	t := &Tables{}
	for _, clause := range def.Lookups {
		if name := clause.Name(); t.named(name.Value) >= 0 {
			return nil, spec.Refuse(name, "two lookups are named %q", name.Value).WithHint("Give one of them another name with AS.")
		}
		using, err := t.bindUsing(clause, given, what)
		if err != nil {
			return nil, err
		}
		t.tables = append(t.tables, newTable(clause, using))
	}
	return t, nil
}

// bindUsing returns the origin of each column of a table's primary key.
func (t *Tables) bindUsing(clause spec.Lookup, given column.Schema, what string) ([]origin, error) {
	key := clause.Columns.Pick(clause.Key)
	if len(key) == 0 {
		return nil, spec.Refuse(clause.Table, "%q has no primary key to look rows up by", clause.Table.Value).
			WithHint("LOOKUP takes a table that was created with a PRIMARY KEY.")
	}
	var names []string
	for _, c := range key {
		names = append(names, column.QuoteName(c.Name))
	}
	notKey := func(at spec.Text) error {
		return spec.Refuse(at, "USING must name the whole primary key of %q, and nothing else", clause.Table.Value).
			WithHint("Write USING (%s).", strings.Join(names, ", "))
	}
	using := make([]origin, len(key))
	for i, name := range clause.Using {
		place := key.Index(name.Value)
		if place < 0 || slices.ContainsFunc(clause.Using[:i], func(earlier spec.Text) bool { return earlier.Value == name.Value }) {
			return nil, notKey(name)
		}
		var typ column.Type
		from := origin{place: given.Index(name.Value)}
		if from.place >= 0 {
			typ = given[from.place].Type
		} else {
			var err error
			from.lookedUp = true
			from.place, typ, err = t.Find("", name)
			if err != nil {
				return nil, err
			}
		}
		if from.place < 0 {
			return nil, spec.Refuse(name, "%q is neither a %s nor a column of an earlier lookup", name.Value, what).
				WithHint("Add it to KEY, or first look up a table that has it.")
		}
		if !packedAlike(typ, key[place].Type) {
			return nil, spec.Refuse(name, "%q is of type %s here, but of type %s in %q", name.Value, typ, key[place].Type, clause.Table.Value).
				WithHint("Give both columns the same type.")
		}
		using[place] = from
	}
	if len(clause.Using) < len(key) {
		return nil, notKey(clause.Using[0])
	}
	return using, nil
}

// packedAlike is true of types whose equal values are packed alike.
func packedAlike(a, b column.Type) bool {
	return a.Kind == b.Kind && a.Scale == b.Scale || a.Kind.IsInteger() && b.Kind.IsInteger() || a.Kind.IsText() && b.Kind.IsText()
}

func (t *Tables) named(name string) int {
	return slices.IndexFunc(t.tables, func(table *table) bool { return table.Name().Value == name })
}

// Has reports whether a lookup has that name.
func (t *Tables) Has(alias string) bool { return t.named(alias) >= 0 }

// Find returns the number and type of a looked-up column. alias is empty for a bare
// name, and the number is then -1 if no lookup has it.
func (t *Tables) Find(alias string, name spec.Text) (number int, typ column.Type, err error) {
	which := t.named(alias)
	if alias == "" {
		for i, table := range t.tables {
			// A name in USING means the earlier column.
			if place := table.Columns.Index(name.Value); place < 0 || slices.Contains(table.Key, place) {
				continue
			}
			if which >= 0 {
				return 0, typ, sqlerr.New(sqlerr.AmbiguousColumn, "column reference %q is ambiguous", name.Value).At(name.Position).
					WithHint("Write %s or %s. In USING, rename one of the columns instead.", t.tables[which].qualify(name.Value), table.qualify(name.Value))
			}
			which = i
		}
		if which < 0 {
			return -1, typ, nil
		}
	} else if which < 0 {
		var aliases []string
		for _, table := range t.tables {
			aliases = append(aliases, table.Name().Value)
		}
		return 0, typ, sqlerr.New(sqlerr.UndefinedTable, "the engine has no lookup named %q", alias).At(name.Position).
			Suggest(alias, aliases, "The lookups are "+strings.Join(aliases, ", ")+".")
	}
	table := t.tables[which]
	place := table.Columns.Index(name.Value)
	if place < 0 {
		return 0, typ, sqlerr.New(sqlerr.UndefinedColumn, "column %q does not exist in table %q", name.Value, table.Table.Value).
			At(name.Position).Suggest(name.Value, table.Columns.Names(), "Name one of the table's columns.")
	}
	number = slices.IndexFunc(t.columns, func(c lookedUp) bool { return c.table == which && c.place == place })
	if number < 0 {
		number = len(t.columns)
		t.columns = append(t.columns, lookedUp{table.Columns[place], which, place})
		t.joined = append(t.joined, column.NewVector(table.Columns[place].Type))
		i, _ := slices.BinarySearch(table.places, place)
		table.places, table.read = slices.Insert(table.places, i, place), slices.Insert(table.read, i, number)
	}
	return number, t.columns[number].Type, nil
}

// Type returns a column's.
func (t *Tables) Type(number int) column.Type { return t.columns[number].Type }

// Names lists the names of all the tables' columns.
func (t *Tables) Names() (names []string) {
	for _, table := range t.tables {
		names = append(names, table.Columns.Names()...)
	}
	return names
}

// Identity is the same for a column in any two engines whose lookups are the Same.
func (t *Tables) Identity(number int) string {
	c := t.columns[number]
	return t.tables[c.table].qualify(c.Name)
}

// Same reports whether two engines have the same LOOKUP clauses. Either may be nil.
func (t *Tables) Same(other *Tables) bool {
	if t == nil || other == nil {
		return t == other
	}
	return slices.EqualFunc(t.tables, other.tables, func(a, b *table) bool {
		sameOrigin := func(x, y origin) bool {
			return x == y && !x.lookedUp || x.lookedUp && y.lookedUp && t.Identity(x.place) == other.Identity(y.place)
		}
		return a.Table.Value == b.Table.Value && a.Name().Value == b.Name().Value && slices.EqualFunc(a.using, b.using, sameOrigin)
	})
}
