package dump

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"tocsin/engine/catalog"
	"tocsin/sqlfront/pgcatalog"
	"tocsin/storage/column"
)

// tables adds the tables, with their sequences, indexes and comments.
func (s *script) tables() {
	plain := slices.DeleteFunc(catalog.ByName(s.objects.Sequences), func(q *catalog.Sequence) bool { return q.Identity != "" })
	for _, q := range plain {
		s.add("CREATE SEQUENCE IF NOT EXISTS %s AS %s%s", column.QuoteName(q.Name), column.Of(q.Type), sequenceOptions(q))
	}
	// A table that draws on the identity of another comes after it.
	for _, borrows := range []bool{false, true} {
		for _, t := range catalog.ByName(s.objects.Tables) {
			foreign := func(c column.Column) bool {
				q := s.objects.SequenceOf(c)
				return q != nil && q.Identity != "" && q.Table != t.ID
			}
			if t.Kind != catalog.Feed && borrows == slices.ContainsFunc(t.Columns, foreign) {
				s.table(t)
			}
		}
	}
	for _, q := range plain {
		if t := s.objects.TableByID(q.Table); t != nil {
			s.add("ALTER SEQUENCE %s OWNED BY %s.%s", column.QuoteName(q.Name), column.QuoteName(t.Name), column.QuoteName(t.Columns[q.Place].Name))
		}
	}
}

func sequenceOptions(q *catalog.Sequence) (text string) {
	usual := q.Usual()
	if q.Increment != 1 {
		text += fmt.Sprint(" INCREMENT ", q.Increment)
	}
	if q.Min != usual.Min || q.Max != usual.Max {
		text += fmt.Sprint(" MINVALUE ", q.Min, " MAXVALUE ", q.Max)
	}
	if text != "" || q.Start != usual.Start {
		text += fmt.Sprint(" START ", q.Start)
	}
	return text
}

func quoteNames(columns column.Schema) string {
	names := columns.Names()
	for i := range names {
		names[i] = column.QuoteName(names[i])
	}
	return strings.Join(names, ", ")
}

func (s *script) table(t *catalog.Table) {
	name := column.QuoteName(t.Name)
	var elements []string
	for _, place := range t.Columns.Visible() {
		elements = append(elements, s.column(t, place))
	}
	constraint := func(name, text string) string { return "CONSTRAINT " + column.QuoteName(name) + " " + text }
	if t.HasPrimaryKey() {
		elements = append(elements, constraint(t.PrimaryKeyName(), "PRIMARY KEY ("+quoteNames(t.Columns.Pick(t.Key))+")"))
	}
	uniques := slices.SortedFunc(slices.Values(t.Uniques), func(a, b catalog.Unique) int { return cmp.Compare(a.Name, b.Name) })
	for _, u := range uniques {
		if !u.Index {
			elements = append(elements, constraint(u.Name, "UNIQUE ("+quoteNames(t.Columns.Pick(u.Places))+")"))
		}
	}
	checks := slices.SortedFunc(slices.Values(t.Checks), func(a, b catalog.Check) int { return cmp.Compare(a.Name, b.Name) })
	for _, c := range checks {
		if c.Zone == "UTC" {
			elements = append(elements, constraint(c.Name, "CHECK ("+c.Expression+")"))
		}
	}
	kind, with := "", ""
	if t.Kind == catalog.Keyed {
		kind = "KEYED "
	}
	if options, _ := retentionOptions(t.Retention); options != nil {
		with = " WITH (" + strings.Join(options, ", ") + ")"
	}
	s.add("CREATE %sTABLE IF NOT EXISTS %s (\n  %s\n)%s", kind, name, strings.Join(elements, ",\n  "), with)

	for _, c := range checks {
		if c.Zone != "UTC" {
			s.add("SET TIME ZONE %s", column.QuoteLiteral(c.Zone))
			s.add("ALTER TABLE %s DROP CONSTRAINT IF EXISTS %s, ADD %s", name, column.QuoteName(c.Name), constraint(c.Name, "CHECK ("+c.Expression+")"))
			s.add("SET TIME ZONE 'UTC'")
		}
	}
	for _, u := range uniques {
		if u.Index {
			s.add("CREATE UNIQUE INDEX IF NOT EXISTS %s ON %s (%s)", column.QuoteName(u.Name), name, quoteNames(t.Columns.Pick(u.Places)))
		}
	}
	if t.HasKey() && !t.HasPrimaryKey() && len(uniques) == 0 {
		// It has lost its last constraint, and only having had one tells it from a stream.
		s.add("ALTER TABLE %[1]s ADD CONSTRAINT %[2]s UNIQUE (%[3]s), DROP CONSTRAINT %[2]s", name, "no_stream", quoteNames(t.Columns.Pick(t.Columns.Visible()[:1])))
	}
	s.comments("TABLE", name, t.Columns, t.Comments)
}

func (s *script) column(t *catalog.Table, place int) string {
	c := t.Columns[place]
	text := column.QuoteName(c.Name) + " " + c.Type.String()
	if c.NotNull {
		text += " NOT NULL"
	}
	when := map[catalog.Identity]string{catalog.IdentityAlways: "ALWAYS", catalog.IdentityByDefault: "BY DEFAULT"}[s.objects.IdentityOf(t, place)]
	switch q := s.objects.SequenceOf(c); {
	case when != "":
		text += fmt.Sprintf(" GENERATED %s AS IDENTITY (SEQUENCE NAME %s%s)", when, column.QuoteName(q.Name), sequenceOptions(q))
	case c.Default != nil:
		text += " DEFAULT " + pgcatalog.DefaultSQL(s.objects, c, false)
	}
	return text
}

// retentionOptions spells the bounds that a retention has, and names those that it has not.
func retentionOptions(r catalog.Retention) (set, unset []string) {
	for i, part := range []catalog.Retention{{Age: r.Age}, {Bytes: r.Bytes}} {
		if name := []string{"retention", "retention_bytes"}[i]; part == (catalog.Retention{}) {
			unset = append(unset, name)
		} else {
			set = append(set, name+" = "+column.QuoteLiteral(part.String()))
		}
	}
	return set, unset
}

func retentionActions(r catalog.Retention) string {
	var actions []string
	set, unset := retentionOptions(r)
	for _, option := range set {
		actions = append(actions, "SET ("+option+")")
	}
	for _, name := range unset {
		actions = append(actions, "RESET ("+name+")")
	}
	return strings.Join(actions, ", ")
}

func (s *script) comments(kind, name string, columns column.Schema, comments catalog.Comments) {
	for _, number := range slices.Sorted(maps.Keys(comments)) {
		on := kind + " " + name
		if number > 0 {
			on = "COLUMN " + name + "." + column.QuoteName(columns[number-1].Name)
		}
		s.add("COMMENT ON %s IS %s", on, column.QuoteLiteral(comments[number]))
	}
}
