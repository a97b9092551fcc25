// Package jsondoc looks into and edits JSON documents, which are valid text with
// no space around it. It knows nothing of SQL's functions or of DuckDB, and raises
// its errors as package value does.
package jsondoc

import (
	"bytes"
	"context"
	"fmt"
	"strconv"

	"tocsin/sqlfront/query/value"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// Member returns the last member of that name, or nil.
func Member(doc, name []byte) (found []byte) {
	for key, part := range value.JSONParts(doc) {
		if key != nil && bytes.Equal(value.JSONText(key).Bytes, name) {
			found = part
		}
	}
	return found
}

// Element returns an element, counted from the end if index is negative, or nil.
func Element(doc []byte, index int) []byte {
	if index < 0 {
		index += value.JSONLength(doc)
	}
	for key, part := range value.JSONParts(doc) {
		if index--; key == nil && index == -1 {
			return part
		}
	}
	return nil
}

// Follow returns what a path leads to, or nil.
func Follow(doc []byte, path []value.Datum) []byte {
	for _, step := range path {
		if doc == nil || step.Null {
			return nil
		}
		if doc[0] != '[' {
			doc = Member(doc, step.Bytes)
		} else if index, err := strconv.Atoi(step.Text()); err == nil {
			doc = Element(doc, index)
		} else {
			return nil
		}
	}
	return doc
}

// IsContainer is true of an object and of an array.
func IsContainer(doc []byte) bool { return doc[0] == '{' || doc[0] == '[' }

// AppendPart adds a member or an element to the container that b ends within.
func AppendPart(b, key, part []byte) []byte {
	if last := b[len(b)-1]; last != '{' && last != '[' {
		b = append(b, ',')
	}
	if key != nil {
		b = append(append(b, key...), ':')
	}
	return append(b, part...)
}

// StripNulls appends doc without the members that are null.
func StripNulls(b, doc []byte) []byte {
	if !IsContainer(doc) {
		return append(b, doc...)
	}
	b = append(b, doc[0])
	for key, part := range value.JSONParts(doc) {
		if key == nil || part[0] != 'n' {
			b = StripNulls(AppendPart(b, key, nil), part)
		}
	}
	return append(b, doc[len(doc)-1])
}

// Pretty appends doc with a line for each part. newline ends in the indentation.
func Pretty(b, doc []byte, newline string) []byte {
	if !IsContainer(doc) {
		return append(b, doc...)
	}
	b = append(b, doc[0])
	for key, part := range value.JSONParts(doc) {
		if b = append(append(AppendPart(b, nil, nil), newline...), "    "...); key != nil {
			b = fmt.Appendf(b, "%s: ", key)
		}
		b = Pretty(b, part, newline+"    ")
		value.CheckBytes(len(b))
	}
	return append(append(b, newline...), doc[len(doc)-1])
}

// Contains is the operator @>. top says that doc is not a part of another.
func Contains(ctx context.Context, doc, wanted []byte, top bool) bool {
	value.Check(ctx.Err())
	inArray := func(wanted []byte) bool {
		for _, part := range value.JSONParts(doc) {
			if Contains(ctx, part, wanted, false) {
				return true
			}
		}
		return false
	}
	switch {
	case top && doc[0] == '[' && !IsContainer(wanted):
		return inArray(wanted)
	case !IsContainer(doc) || doc[0] != wanted[0]:
		return value.Compare(value.JSONB, &value.Datum{Bytes: doc}, &value.Datum{Bytes: wanted}) == 0
	}
	for key, part := range value.JSONParts(wanted) {
		if key == nil {
			if !inArray(part) {
				return false
			}
		} else if held := Member(doc, value.JSONText(key).Bytes); held == nil || !Contains(ctx, held, part, false) {
			return false
		}
	}
	return true
}

// IsNamed reports whether a member has that key, or an element is that string.
func IsNamed(key, part []byte, name value.Datum) bool {
	if key == nil {
		key = part
	}
	return !name.Null && key[0] == '"' && bytes.Equal(value.JSONText(key).Bytes, name.Bytes)
}

// SetPath appends doc with what the path leads to replaced or, if replacement is nil, deleted.
func SetPath(b, doc []byte, path []value.Datum, replacement []byte, create bool) []byte {
	if path[0].Null {
		value.Raise(sqlerr.NullValueNotAllowed, "a path element is null")
	}
	if !IsContainer(doc) {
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
			b, create = AppendPart(b, nil, replacement), false
		}
	}
	for key, part := range value.JSONParts(doc) {
		switch index--; {
		case index != -1 && (key == nil || !IsNamed(key, part, path[0])):
			b = AppendPart(b, key, part)
		case len(path) > 1:
			b = SetPath(AppendPart(b, key, nil), part, path[1:], replacement, deeper)
		case replacement != nil:
			b, create = AppendPart(b, key, replacement), false
		}
	}
	if create {
		b = AppendPart(b, newKey, replacement)
	}
	return append(b, doc[len(doc)-1])
}
