package pgcatalog

import (
	"fmt"
	"slices"

	"tocsin/engine/catalog"
)

// This file has what refers to other objects by their OIDs: dependencies and comments.

func oidOf(relation string) uint32 { return layouts().byName["pg_catalog."+relation].oid }

// pgDepend has what a tool needs to create objects in order: a sequence on the column that owns
// it, a default on its sequence, and a view on what it reads.
func (c *Catalog) pgDepend() (rows []row, _ error) {
	objects := c.state.Catalog
	add := func(relation string, oid, on any, number int, kind string) {
		rows = append(rows, row{"classid": oidOf(relation), "objid": oid, "refclassid": oidOf("pg_class"), "refobjid": on, "refobjsubid": number, "deptype": kind})
	}
	for _, q := range catalog.ByName(objects.Sequences) {
		if q.Identity != "" {
			add("pg_class", q.ID, q.Table, q.Place+1, "i")
		} else if q.Table != 0 {
			add("pg_class", q.ID, q.Table, q.Place+1, "a")
		}
	}
	defaults, err := c.pgAttrdef()
	for _, d := range defaults {
		of := objects.TableByID(d["adrelid"].(uint32)).Columns[d["adnum"].(int)-1]
		if q := objects.SequenceOf(of); q != nil {
			add("pg_attrdef", d["oid"], q.ID, 0, "n")
		}
	}
	for _, v := range catalog.ByName(objects.Views) {
		for _, k := range c.classes().all {
			if k.schema == publicSchema && slices.Contains(v.Uses, k.name) {
				add("pg_rewrite", v.ID+ruleOffset, k.oid, 0, "n")
			}
		}
	}
	return rows, err
}

// pgRewrite has the rule that makes each view one.
func (c *Catalog) pgRewrite() ([]row, error) {
	return each(catalog.ByName(c.state.Catalog.Views), func(v *catalog.View) row {
		return row{"oid": v.ID + ruleOffset, "rulename": "_RETURN", "ev_class": v.ID, "ev_type": "1", "ev_enabled": "O", "is_instead": true}
	})
}

func (c *Catalog) pgDescription() ([]row, error) {
	rows := []row{{"objoid": publicSchema.oid, "classoid": oidOf("pg_namespace"), "description": publicComment}}
	for _, k := range c.classes().all {
		for number, text := range k.comments {
			rows = append(rows, row{"objoid": k.oid, "classoid": oidOf("pg_class"), "objsubid": number, "description": text})
		}
	}
	return rows, nil
}

// publicComment is what pg_dump expects of a schema public that nobody has changed.
const publicComment = "standard public schema"

func objectComment(c *Catalog, in arguments) (any, error) {
	is := func(relation string) bool { return len(in.values) == 1 || in.text(1) == relation }
	if k := c.classes().byOID[in.oid(0)]; k != nil && is("pg_class") {
		return orNull(k.comments[0]), nil
	}
	if in.oid(0) == publicSchema.oid && is("pg_namespace") {
		return publicComment, nil
	}
	return nil, nil
}

func columnComment(_ *Catalog, k *class, in arguments) (any, error) {
	return orNull(k.comments[int(in.number(1))]), nil
}

// aclDefault gives an owner all that there is to have. Only for a schema does pg_dump compare it with anything.
func aclDefault(c *Catalog, in arguments) (any, error) {
	owner, err := userByID(c, arguments{values: in.values[1:]})
	rights := map[string]string{"r": "arwdDxt", "s": "rwU", "n": "UC", "f": "X", "d": "CTc", "t": "C", "c": ""}
	granted, known := rights[in.text(0)]
	if !known {
		granted = "U"
	}
	if granted == "" {
		return "{}", err
	}
	return fmt.Sprintf("{%[1]s=%[2]s/%[1]s}", owner, granted), err
}
