package builtin

import (
	"slices"

	"tocsin/sqlfront/query/jsondoc"
	"tocsin/sqlfront/query/value"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

const jsons = " for json jsonb"

func init() {
	register([]entry{
		{sig: "->(T,text) T" + jsons, run: jsonPath}, {sig: "->(T,int4) T" + jsons, run: jsonPath},
		{sig: "->>(T,text) text" + jsons, run: jsonPath}, {sig: "->>(T,int4) text" + jsons, run: jsonPath},
		{sig: "#>(T,text[]) T" + jsons, run: jsonPath}, {sig: "#>>(T,text[]) text" + jsons, run: jsonPath},
		{sig: "T_extract_path(T,...text) T" + jsons, run: jsonExtract},
		{sig: "T_extract_path_text(T,...text) text" + jsons, run: jsonExtract},
		{sig: "T_typeof(T) text" + jsons, run: func(_ *call, a []datum) datum { return value.String(value.JSONType(value.TrimJSON(a[0].Bytes))) }},
		{sig: "T_array_length(T) int4" + jsons, run: func(_ *call, a []datum) datum { return value.Int(value.JSONLength(container(a[0], '['))) }},
		{sig: "T_array_elements(T) T" + jsons, kind: Set, columns: []string{"value"}, run: jsonElements},
		{sig: "T_array_elements_text(T) text" + jsons, kind: Set, columns: []string{"value"}, run: jsonElements},
		{sig: "json_each(json) record", kind: Set, columns: []string{"key text", "value json"}, run: jsonEach},
		{sig: "jsonb_each(jsonb) record", kind: Set, columns: []string{"key text", "value jsonb"}, run: jsonEach},
		{sig: "T_each_text(T) record" + jsons, kind: Set, columns: []string{"key text", "value text"}, run: jsonEach},
		{sig: "T_object_keys(T) text" + jsons, kind: Set, run: func(_ *call, a []datum) (rows datum) {
			for key := range value.JSONParts(container(a[0], '{')) {
				rows.Items = append(rows.Items, value.JSONText(key))
				value.CheckItems(len(rows.Items))
			}
			return rows
		}},
		{sig: "T_to_record(T) record" + jsons, run: func(c *call, a []datum) datum { return c.fromJSON(c.result, container(a[0], '{')) }},
		{sig: "T_to_recordset(T) record" + jsons, kind: Set, run: func(c *call, a []datum) (rows datum) {
			for _, part := range value.JSONParts(container(a[0], '[')) {
				rows.Items = append(rows.Items, c.fromJSON(c.result.Elem, container(value.Bytes(part), '{')))
				value.CheckItems(len(rows.Items))
			}
			return rows
		}},
		{sig: "to_T(anyelement) T" + jsons, run: toJSON},
		{sig: "row_to_json(record) json", run: toJSON},
		{sig: "array_to_json(anyarray) json", run: toJSON},
		{sig: "T_build_array() T" + jsons, run: buildArray}, {sig: "T_build_array(...any) T" + jsons, flags: lax, run: buildArray},
		{sig: "T_build_object() T" + jsons, run: buildObject}, {sig: "T_build_object(...any) T" + jsons, flags: lax, run: buildObject},
		{sig: "T_strip_nulls(T) T" + jsons, run: func(c *call, a []datum) datum {
			return c.json(jsondoc.StripNulls(c.buffer, value.TrimJSON(a[0].Bytes)))
		}},
		{sig: "jsonb_pretty(jsonb) text", run: func(c *call, a []datum) datum { return c.built(jsondoc.Pretty(c.buffer, a[0].Bytes, "\n")) }},

		{sig: "@>(jsonb,jsonb) bool", run: func(c *call, a []datum) datum {
			return value.Truth(jsondoc.Contains(c.ctx, a[0].Bytes, a[1].Bytes, true))
		}},
		{sig: "<@(jsonb,jsonb) bool", run: func(c *call, a []datum) datum {
			return value.Truth(jsondoc.Contains(c.ctx, a[1].Bytes, a[0].Bytes, true))
		}},
		{sig: "?(jsonb,text) bool", run: hasKey}, {sig: "jsonb_exists(jsonb,text) bool", run: hasKey},
		{sig: "?|(jsonb,text[]) bool", run: func(c *call, a []datum) datum { return value.Truth(c.someKey(a, true)) }},
		{sig: "?&(jsonb,text[]) bool", run: func(c *call, a []datum) datum { return value.Truth(!c.someKey(a, false)) }},
		{sig: "||(jsonb,jsonb) jsonb", run: joinJSON},
		{sig: "-(jsonb,T) jsonb for text text[] int4", run: deleteJSON},
		{sig: "#-(jsonb,text[]) jsonb", run: setJSON},
		{sig: "jsonb_set(jsonb,text[],jsonb) jsonb", run: setJSON}, {sig: "jsonb_set(jsonb,text[],jsonb,bool) jsonb", run: setJSON},
	})
}

// json returns text that was appended to c.buffer as the call's json or jsonb.
func (c *call) json(b []byte) datum {
	value.CheckBytes(len(b))
	if c.result == value.JSONB {
		return canonicalJSON(c.built(b).Bytes)
	}
	return c.built(b)
}

func partAs(t *value.Type, part []byte) datum {
	switch {
	case part == nil:
		return value.Null
	case t == value.Text:
		return value.JSONText(part)
	}
	return value.Bytes(part)
}

func container(d datum, opening byte) []byte {
	doc := value.TrimJSON(d.Bytes)
	if doc[0] != opening {
		value.Raise(sqlerr.InvalidParameterValue, "the function needs a JSON %s, and was given a JSON %s", value.JSONType([]byte{opening}), value.JSONType(doc))
	}
	return doc
}

func jsonPath(c *call, a []datum) datum {
	doc := value.TrimJSON(a[0].Bytes)
	switch {
	case c.types[1].Rep == value.RepList:
		return partAs(c.result, jsondoc.Follow(doc, a[1].Items))
	case c.types[1].Rep == value.RepText:
		return partAs(c.result, jsondoc.Member(doc, a[1].Bytes))
	case c.types[0] == value.JSONB && !jsondoc.IsContainer(doc) && (a[1].Int == 0 || a[1].Int == -1):
		return partAs(c.result, doc) // jsonb keeps a scalar as an array of one
	}
	return partAs(c.result, jsondoc.Element(doc, int(a[1].Int)))
}

func jsonExtract(c *call, a []datum) datum {
	return partAs(c.result, jsondoc.Follow(value.TrimJSON(a[0].Bytes), a[1:]))
}

func jsonElements(c *call, a []datum) (rows datum) {
	for _, part := range value.JSONParts(container(a[0], '[')) {
		rows.Items = append(rows.Items, partAs(c.result.Elem, part))
		value.CheckItems(len(rows.Items))
	}
	return rows
}

func jsonEach(c *call, a []datum) (rows datum) {
	for key, part := range value.JSONParts(container(a[0], '{')) {
		rows.Items = append(rows.Items, value.List([]datum{value.JSONText(key), partAs(c.result.Elem.Part(1), part)}))
		value.CheckItems(len(rows.Items))
	}
	return rows
}

// fromJSON reads a part of a document, which may be missing, as a value of a type.
func (c *call) fromJSON(t *value.Type, doc []byte) (d datum) {
	switch {
	case doc == nil || doc[0] == 'n':
		return value.Null
	case t == value.JSON || t == value.JSONB:
		return c.ParseText(t, doc)
	case t.Rep == value.RepStruct:
		for _, f := range t.Fields {
			d.Items = append(d.Items, c.fromJSON(f.Type, jsondoc.Member(doc, []byte(f.Name))))
		}
		return d
	case t.Rep != value.RepList || doc[0] == '"':
		return c.ParseText(t, value.JSONText(doc).Bytes)
	case doc[0] != '[':
		value.Raise(sqlerr.InvalidTextRepresentation, "expected JSON array")
	}
	for _, part := range value.JSONParts(doc) {
		if part[0] == '[' {
			panic(value.Multidimensional())
		}
		d.Items = append(d.Items, c.fromJSON(t.Elem, part))
		value.CheckItems(len(d.Items))
	}
	return d
}

func toJSON(c *call, a []datum) datum { return c.json(c.AppendJSON(c.buffer, c.types[0], &a[0])) }

func (c *call) appendElements(b []byte, items []datum, typeOf func(int) *value.Type, separator string) []byte {
	b = append(b, '[')
	for i := range items {
		if i > 0 && items[i].Null {
			b = append(b, ", "...)
		} else if i > 0 {
			b = append(b, separator...)
		}
		b = c.AppendJSON(b, typeOf(i), &items[i])
		value.CheckBytes(len(b))
	}
	return append(b, ']')
}

func buildArray(c *call, a []datum) datum {
	return c.json(c.appendElements(c.buffer, a, func(i int) *value.Type { return c.types[i] }, ", "))
}

func (c *call) appendMember(b []byte, types []*value.Type, pair []datum) []byte {
	if pair[0].Null {
		code := sqlerr.NullValueNotAllowed
		if c.result == value.JSONB {
			code = sqlerr.InvalidParameterValue
		}
		value.Raise(code, "the key of a JSON object must not be null")
	}
	if t := types[0]; t.Rep == value.RepList || t.Rep == value.RepStruct || t == value.JSON || t == value.JSONB {
		value.Raise(sqlerr.InvalidParameterValue, "key value must be scalar, not array, composite, or json")
	}
	b = column.AppendJSONString(b, value.JSONText(c.AppendJSON(nil, types[0], &pair[0])).Bytes)
	value.CheckBytes(len(b))
	return c.AppendJSON(append(b, " : "...), types[1], &pair[1])
}

func buildObject(c *call, a []datum) datum {
	if len(a)%2 != 0 {
		value.Raise(sqlerr.InvalidParameterValue, "argument list must have even number of elements")
	}
	b := append(c.buffer, '{')
	for i := 0; i < len(a); i += 2 {
		if i > 0 {
			b = append(b, ", "...)
		}
		b = c.appendMember(b, c.types[i:], a[i:])
	}
	return c.json(append(b, '}'))
}

func hasKey(_ *call, a []datum) datum {
	found := jsondoc.IsNamed(nil, a[0].Bytes, a[1])
	for key, part := range value.JSONParts(a[0].Bytes) {
		found = found || jsondoc.IsNamed(key, part, a[1])
	}
	return value.Truth(found)
}

func (c *call) someKey(a []datum, present bool) bool {
	return slices.ContainsFunc(a[1].Items, func(name datum) bool {
		value.Check(c.ctx.Err())
		return !name.Null && (hasKey(c, []datum{a[0], name}).Int == 1) == present
	})
}
