package pgcatalog

import (
	"fmt"
	"strings"

	"tocsin/storage/column"
)

// This file shows each primary key as a constraint and an index.

// keyList spells the key of an index, each column as item has it.
func (k *class) keyList(separator string, item func(place int) any) string {
	items := make([]string, len(k.table.Key))
	for i, place := range k.table.Key {
		items[i] = fmt.Sprint(item(place))
	}
	return strings.Join(items, separator)
}

func (k *class) keyNames() string {
	return k.keyList(", ", func(place int) any { return column.QuoteName(k.table.Columns[place].Name) })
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
		zeros := k.keyList(" ", func(int) any { return 0 })
		return row{
			"indexrelid": k.oid, "indrelid": k.table.ID, "indnatts": len(k.attributes), "indnkeyatts": len(k.attributes),
			"indisunique": true, "indisprimary": true, "indimmediate": true, "indisvalid": true, "indisready": true,
			"indislive": true, "indkey": k.keyList(" ", attnum), "indclass": zeros, "indoption": zeros,
			"indcollation": k.keyList(" ", func(place int) any { return typeOf(k.table.Columns[place].Type.Kind.OID()).collation }),
		}
	})
}

func (c *Catalog) pgConstraint() ([]row, error) {
	return each(c.ofKind(indexKind), func(k *class) row {
		return row{
			"oid": k.table.ID + constraintOffset, "conname": k.name, "connamespace": k.schema.oid, "contype": "p",
			"convalidated": true, "conrelid": k.table.ID, "conindid": k.oid, "confupdtype": " ", "confdeltype": " ",
			"confmatchtype": " ", "conislocal": true, "connoinherit": true, "conkey": "{" + k.keyList(",", attnum) + "}",
		}
	})
}

func (c *Catalog) pgIndexes() ([]row, error) {
	return each(c.ofKind(indexKind), func(k *class) row {
		return row{"schemaname": k.schema.name, "tablename": k.table.Name, "indexname": k.name, "indexdef": k.indexSQL(false)}
	})
}
