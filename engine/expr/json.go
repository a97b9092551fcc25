package expr

import (
	"strconv"

	"tocsin/storage/column"
	"tocsin/storage/jsonscan"
	"tocsin/storage/sqlerr"
)

// jsonPart takes -> or ->>, and the name or the index after it.
func (w *rewriter) jsonPart() {
	i, t, key := w.i, w.token(w.i), w.token(w.i+1)
	if _, err := strconv.Atoi(key.text); key.kind != stringToken && (key.kind != numberToken || err != nil) {
		panic(w.unexpected(i+1, "A name in quotes, or an index from 0, must come here."))
	}
	if w.token(i + 2).is("::") {
		panic(w.unexpected(i+2, "Put parentheses around what is to be cast, as in (labels ->> 'code')::int."))
	}
	w.wrap(i, w.primary, partRole)
	t.mysql, key.mysql = ",", placeholder(i+1)+")"
	w.i++
}

// bindPart binds -> and ->>, which gives text.
func bindPart(c *Compiler, name string, args []operand) *node {
	document, key := args[0], args[1].constant
	if kind := document.kind(); kind != column.JSON && kind != column.JSONB {
		panic(refusal(sqlerr.DatatypeMismatch, document.at, "Cast text first, as in s::jsonb "+name+" 'name'.", "%s takes json or jsonb, not %s", name, document.typ))
	}
	wanted := jsonKey{index: -1, lastCounts: document.kind() == column.JSON}
	if key.Type.Kind.IsText() {
		wanted.name = string(key.Bytes(0))
	} else {
		wanted.index = key.Ints[0]
	}
	t, asText := document.typ, name == "->>"
	if asText {
		t = column.Of(column.Text)
	}
	return c.apply(name+string(key.Pack([]byte{byte(key.Type.Kind)}, 0)), t, func(out *column.Vector, in []*column.Vector) {
		var scratch []byte
		for i := range in[0].Len() {
			switch part := wanted.find(in[0].Bytes(i), &scratch); {
			case part == nil || asText && part[0] == 'n':
				out.AppendNull()
			case asText && part[0] == '"':
				// A json value may spell a NUL, which text cannot hold.
				if text, _ := jsonscan.Unquote(part, &scratch); out.ParseText(text, nil) != nil {
					out.AppendNull()
				}
			default:
				out.AppendBytes(part)
			}
		}
	}, document.node)
}

// jsonKey is a member's name or, unless it is negative, an element's index.
type jsonKey struct {
	name  string
	index int64
	// lastCounts is set for json, which unlike jsonb may have a name twice.
	lastCounts bool
}

// find returns the text of the part, or nil.
func (k *jsonKey) find(document []byte, scratch *[]byte) (found []byte) {
	var err error // a stored value is well formed
	s, n := jsonscan.Scanner{Text: document}, int64(0)
	for quoted, part := range s.Parts(&err) {
		if quoted == nil && n == k.index {
			return part
		}
		n++
		if quoted == nil || k.index >= 0 {
			continue
		}
		if name, _ := jsonscan.Unquote(quoted, scratch); string(name) == k.name {
			found = part
			if !k.lastCounts {
				break
			}
		}
	}
	return found
}
