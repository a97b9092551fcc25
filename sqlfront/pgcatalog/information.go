package pgcatalog

import (
	"slices"
	"strconv"

	"tocsin/engine/catalog"
)

// This file fills the views of information_schema.

var identityWords = map[catalog.Identity]string{catalog.IdentityAlways: "ALWAYS", catalog.IdentityByDefault: "BY DEFAULT"}

func yesNo(yes bool) string {
	if yes {
		return "YES"
	}
	return "NO"
}

// about adds to r the columns that name a table.
func (k *class) about(r row) row {
	r["table_catalog"], r["table_schema"], r["table_name"] = databaseName, k.schema.name, k.name
	return r
}

// aboutKey is about for an index, which stands for a constraint.
func (k *class) aboutKey(r row) row {
	r["table_catalog"], r["table_schema"], r["table_name"] = databaseName, k.schema.name, k.table.Name
	r["constraint_catalog"], r["constraint_schema"], r["constraint_name"] = databaseName, k.schema.name, k.name
	return r
}

func (c *Catalog) schemata() ([]row, error) {
	return each(c.namespaces(), func(n namespace) row {
		return row{"catalog_name": databaseName, "schema_name": n.name, "schema_owner": databaseName}
	})
}

func (c *Catalog) characterSets() ([]row, error) {
	return []row{{"character_set_name": "UTF8", "character_repertoire": "UCS", "form_of_use": "UTF8", "default_collate_catalog": databaseName}}, nil
}

func (c *Catalog) tables() ([]row, error) {
	return each(c.ofKind(tableKind, viewKind), func(k *class) row {
		r := row{"table_type": "BASE TABLE", "is_insertable_into": yesNo(k.table != nil), "is_typed": "NO"}
		if k.kind == viewKind {
			r["table_type"] = "VIEW"
		}
		return k.about(r)
	})
}

func (c *Catalog) views() ([]row, error) {
	return each(c.ofKind(viewKind), func(k *class) row {
		return k.about(row{
			"view_definition": c.viewSQL(k), "check_option": "NONE", "is_updatable": "NO", "is_insertable_into": "NO",
			"is_trigger_updatable": "NO", "is_trigger_deletable": "NO", "is_trigger_insertable_into": "NO",
		})
	})
}

func (c *Catalog) columns() (rows []row, _ error) {
	for _, k := range c.ofKind(tableKind, viewKind) {
		for _, a := range visible(c.attributes(k)) {
			if a.dropped {
				continue
			}
			t, m := typeOf(a.Type), measure(a.Type, a.Typmod)
			dataType := t.shown
			if t.category == "A" {
				dataType = "ARRAY"
			}
			rows = append(rows, k.about(row{
				"column_name": a.Name, "ordinal_position": a.number, "column_default": a.initial,
				"is_nullable": yesNo(!a.notNull), "data_type": dataType,
				"character_maximum_length": m.characters, "character_octet_length": m.octets, "numeric_precision": m.precision,
				"numeric_precision_radix": m.radix, "numeric_scale": m.scale, "datetime_precision": m.fraction,
				"udt_catalog": databaseName, "udt_schema": catalogSchema.name, "udt_name": t.name,
				"dtd_identifier": strconv.Itoa(a.number), "is_self_referencing": "NO", "is_identity": yesNo(a.identity != ""),
				"identity_generation": orNull(identityWords[a.identity]),
				"identity_cycle":      "NO", "is_generated": "NEVER", "is_updatable": yesNo(k.table != nil && k.table.HasKey()),
			}))
		}
	}
	return rows, nil
}

func (c *Catalog) tableConstraints() ([]row, error) {
	describe := func(k *class, kind string) row {
		return k.aboutKey(row{"constraint_type": kind, "is_deferrable": "NO", "initially_deferred": "NO", "enforced": "YES"})
	}
	rows := c.eachCheck(func(k *class, check catalog.Check) row {
		return describe(&class{schema: k.schema, name: check.Name, table: k.table}, "CHECK")
	})
	for _, k := range c.keys() {
		rows = append(rows, describe(k, k.keyType()))
	}
	return rows, nil
}

func (c *Catalog) checkConstraints() ([]row, error) {
	return c.eachCheck(func(k *class, check catalog.Check) row {
		return row{"constraint_catalog": databaseName, "constraint_schema": k.schema.name, "constraint_name": check.Name, "check_clause": "((" + check.Expression + "))"}
	}), nil
}

func (c *Catalog) keyColumns() (rows []row, _ error) {
	for _, k := range c.keys() {
		for _, a := range k.attributes {
			rows = append(rows, k.aboutKey(row{"column_name": a.Name, "ordinal_position": a.number}))
		}
	}
	return rows, nil
}

var tablePrivileges = []string{"SELECT", "INSERT", "UPDATE", "DELETE", "TRUNCATE", "REFERENCES", "TRIGGER"}

// allows reports whether an account can do something to a table.
func (k *class) allows(a account, privilege string) bool {
	switch privilege {
	case "SELECT":
		return true
	case "INSERT", "DELETE":
		return k.table != nil && a.atLeast(catalog.WriterRole)
	case "UPDATE":
		return k.table != nil && k.table.HasKey() && a.atLeast(catalog.WriterRole)
	case "TRUNCATE":
		return k.table != nil && a.atLeast(catalog.AdminRole)
	}
	return false
}

func (c *Catalog) tablePrivileges() (rows []row, _ error) {
	for _, k := range slices.DeleteFunc(c.ofKind(tableKind, viewKind), (*class).isBuiltIn) {
		for _, role := range ranks {
			for _, privilege := range tablePrivileges {
				if k.allows(account{role: role}, privilege) {
					rows = append(rows, k.about(row{
						"grantor": databaseName, "grantee": role, "privilege_type": privilege,
						"is_grantable": "NO", "with_hierarchy": yesNo(privilege == "SELECT"),
					}))
				}
			}
		}
	}
	return rows, nil
}
