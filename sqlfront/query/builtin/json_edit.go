package builtin

import (
	"slices"
	"strconv"

	"tocsin/sqlfront/query/value"
	"tocsin/storage/column"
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
			b = appendPart(b, nil, doc)
		} else if len(doc) > 2 {
			b = appendPart(b, nil, doc[1:len(doc)-1])
		}
	}
	return c.json(append(b, brackets[1]))
}

func deleteJSON(c *call, a []datum) datum {
	doc, names, index := a[0].Bytes, a[1].Items, -1
	switch {
	case !isContainer(doc):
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
		if index--; index != -1 && !slices.ContainsFunc(names, func(name datum) bool { return isNamed(key, part, name) }) {
			b = appendPart(b, key, part)
		}
	}
	return c.json(append(b, doc[len(doc)-1]))
}

// setJSON is jsonb_set or, without a new value, the operator that deletes a path.
func setJSON(c *call, a []datum) datum {
	if !isContainer(a[0].Bytes) {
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
	return c.json(setPath(c.buffer, a[0].Bytes, a[1].Items, replacement, create))
}

func setPath(b, doc []byte, path []datum, replacement []byte, create bool) []byte {
	if path[0].Null {
		value.Raise(sqlerr.NullValueNotAllowed, "a path element is null")
	}
	if !isContainer(doc) {
		return append(b, doc...)
	}
	create, deeper := create && len(path) == 1, create
	b = append(b, doc[0])
	index, newKey := -1, column.AppendJSONString(nil, path[0].Bytes)
	if doc[0] == '[' {
		var err error
		if index, err = strconv.Atoi(path[0].Text()); err != nil {
			value.Raise(sqlerr.InvalidTextRepresentation, `path element is not an integer: "%.100s"`, path[0].Bytes)
		}
		if newKey = nil; index < 0 {
			index += value.JSONLength(doc)
		}
		if index < 0 && create {
			b, create = appendPart(b, nil, replacement), false
		}
	}
	for key, part := range value.JSONParts(doc) {
		switch index--; {
		case index != -1 && (key == nil || !isNamed(key, part, path[0])):
			b = appendPart(b, key, part)
		case len(path) > 1:
			b = setPath(appendPart(b, key, nil), part, path[1:], replacement, deeper)
		case replacement != nil:
			b, create = appendPart(b, key, replacement), false
		}
	}
	if create {
		b = appendPart(b, newKey, replacement)
	}
	return append(b, doc[len(doc)-1])
}
