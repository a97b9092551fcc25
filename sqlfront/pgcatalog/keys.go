package pgcatalog

import (
	"fmt"
	"slices"
	"strings"

	"tocsin/engine/catalog"
	"tocsin/storage/column"
)

// This file shows constraints: each primary key and UNIQUE as a constraint and an index, and each CHECK.

// index is what a class of that kind stands for.
type index struct {
	places []int
	// kind is the contype of its constraint, or empty if it has none.
	kind       string
	constraint uint32
}

// indexesOf returns the indexes of a table, under names that are not yet taken.
func (c *Catalog) indexesOf(table *class, taken map[string]bool) (all []*class) {
	t := table.table
	add := func(id uint32, name, kind string, places []int) {
		k := &class{oid: id + indexOffset, schema: publicSchema, name: name, kind: indexKind, table: t, index: &index{places, kind, id + constraintOffset}}
		for n := 1; taken[k.name] || c.state.Catalog.KindOf(k.name) != ""; n++ {
			k.name = fmt.Sprint(name, n)
		}
		taken[k.name] = true
		for i, place := range places {
			k.attributes = append(k.attributes, attribute{Attribute: table.attributes[place].Attribute, number: i + 1})
		}
		all = append(all, k)
	}
	if t.HasPrimaryKey() {
		add(t.ID, t.PrimaryKeyName(), "p", t.Key)
	}
	for _, u := range t.Uniques {
		if u.Index {
			add(u.ID, u.Name, "", u.Places)
		} else {
			add(u.ID, u.Name, "u", u.Places)
		}
	}
	return all
}

// keys lists the indexes that belong to constraints.
func (c *Catalog) keys() []*class {
	return slices.DeleteFunc(c.ofKind(indexKind), func(k *class) bool { return k.index.kind == "" })
}

func (k *class) keyType() string {
	if k.index.kind == "p" {
		return "PRIMARY KEY"
	}
	return "UNIQUE"
}

// checks lists a table's CHECK constraints.
func (k *class) checks() []catalog.Check {
	if k.kind != tableKind || k.table == nil {
		return nil
	}
	return k.table.Checks
}

// eachCheck makes one row of each CHECK constraint.
func (c *Catalog) eachCheck(describe func(*class, catalog.Check) row) (rows []row) {
	for _, k := range c.classes().all {
		for _, check := range k.checks() {
			rows = append(rows, describe(k, check))
		}
	}
	return rows
}

// joinPlaces spells a list of columns, each as item has it.
func joinPlaces(places []int, separator string, item func(place int) any) string {
	items := make([]string, len(places))
	for i, place := range places {
		items[i] = fmt.Sprint(item(place))
	}
	return strings.Join(items, separator)
}

func (k *class) keyNames() string {
	return joinPlaces(k.index.places, ", ", func(place int) any { return column.QuoteName(k.table.Columns[place].Name) })
}

func (k *class) indexSQL(pretty bool) string {
	table := column.QuoteName(k.table.Name)
	if !pretty {
		table = "public." + table
	}
	return fmt.Sprintf("CREATE UNIQUE INDEX %s ON %s USING btree (%s)", column.QuoteName(k.name), table, k.keyNames())
}

func attnum(place int) any { return place + 1 }

func (c *Catalog) pgIndex() ([]row, error) {
	return each(c.ofKind(indexKind), func(k *class) row {
		places := k.index.places
		zeros := joinPlaces(places, " ", func(int) any { return 0 })
		return row{
			"indexrelid": k.oid, "indrelid": k.table.ID, "indnatts": len(places), "indnkeyatts": len(places),
			"indisunique": true, "indisprimary": k.index.kind == "p", "indimmediate": true, "indisvalid": true, "indisready": true,
			"indislive": true, "indkey": joinPlaces(places, " ", attnum), "indclass": zeros, "indoption": zeros,
			"indcollation": joinPlaces(places, " ", func(place int) any { return typeOf(k.table.Columns[place].Type.Kind.OID()).collation }),
		}
	})
}

func constraintRow(oid uint32, name, kind string, t *catalog.Table, places []int) row {
	return row{
		"oid": oid, "conname": name, "connamespace": publicSchema.oid, "contype": kind, "convalidated": true, "conrelid": t.ID,
		"confupdtype": " ", "confdeltype": " ", "confmatchtype": " ", "conislocal": true, "connoinherit": kind != "c",
		"conkey": "{" + joinPlaces(places, ",", attnum) + "}",
	}
}

func (c *Catalog) pgConstraint() ([]row, error) {
	rows := c.eachCheck(func(k *class, check catalog.Check) row {
		r := constraintRow(check.ID+constraintOffset, check.Name, "c", k.table, check.Places)
		r["conbin"] = "(" + check.Expression + ")"
		return r
	})
	for _, k := range c.keys() {
		r := constraintRow(k.index.constraint, k.name, k.index.kind, k.table, k.index.places)
		r["conindid"] = k.oid
		rows = append(rows, r)
	}
	return rows, nil
}

func constraintDef(c *Catalog, in arguments) (any, error) {
	id := in.oid(0) - constraintOffset
	if k := c.classes().byOID[id+indexOffset]; k != nil && k.kind == indexKind {
		return k.keyType() + " (" + k.keyNames() + ")", nil
	}
	for _, k := range c.classes().all {
		for _, check := range k.checks() {
			if check.ID == id && in.flag(1) {
				return "CHECK (" + check.Expression + ")", nil
			} else if check.ID == id {
				return "CHECK ((" + check.Expression + "))", nil
			}
		}
	}
	return nil, nil
}

func (c *Catalog) pgIndexes() ([]row, error) {
	return each(c.ofKind(indexKind), func(k *class) row {
		return row{"schemaname": k.schema.name, "tablename": k.table.Name, "indexname": k.name, "indexdef": k.indexSQL(false)}
	})
}
