package builtin

import (
	"slices"

	"tocsin/sqlfront/query/jsondoc"
	"tocsin/sqlfront/query/value"
	"tocsin/storage/sqlerr"
)

func joinJSON(c *call, a []datum) datum {
	brackets := "[]"
	if a[0].Bytes[0] == '{' && a[1].Bytes[0] == '{' {
		brackets = "{}"
	}
	b := append(c.buffer, brackets[0])
	for _, d := range a {
		if doc := d.Bytes; doc[0] != brackets[0] {
			b = jsondoc.AppendPart(b, nil, doc)
		} else if len(doc) > 2 {
			b = jsondoc.AppendPart(b, nil, doc[1:len(doc)-1])
		}
	}
	return c.json(append(b, brackets[1]))
}

func deleteJSON(c *call, a []datum) datum {
	doc, names, index := a[0].Bytes, a[1].Items, -1
	switch {
	case !jsondoc.IsContainer(doc):
		value.Raise(sqlerr.InvalidParameterValue, "cannot delete from scalar")
	case c.types[1] == value.Text:
		names = a[1:]
	case c.types[1] == value.Int4 && doc[0] == '{':
		value.Raise(sqlerr.InvalidParameterValue, "cannot delete from object using integer index")
	case c.types[1] == value.Int4:
		if index = int(a[1].Int); index < 0 {
			index += value.JSONLength(doc)
		}
	}
	b := append(c.buffer, doc[0])
	for key, part := range value.JSONParts(doc) {
		value.Check(c.ctx.Err())
		if index--; index != -1 && !slices.ContainsFunc(names, func(name datum) bool { return jsondoc.IsNamed(key, part, name) }) {
			b = jsondoc.AppendPart(b, key, part)
		}
	}
	return c.json(append(b, doc[len(doc)-1]))
}

// setJSON is jsonb_set or, without a new value, the operator that deletes a path.
func setJSON(c *call, a []datum) datum {
	if !jsondoc.IsContainer(a[0].Bytes) {
		value.Raise(sqlerr.InvalidParameterValue, "cannot change a path in a scalar")
	}
	var replacement []byte
	if len(a) > 2 {
		replacement = a[2].Bytes
	}
	create := len(a) == 3 || len(a) == 4 && a[3].Int != 0
	if len(a[1].Items) == 0 || len(a[0].Bytes) == 2 && !create {
		return a[0]
	}
	return c.json(jsondoc.SetPath(c.buffer, a[0].Bytes, a[1].Items, replacement, create))
}
