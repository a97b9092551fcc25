package value

import (
	"bytes"
	"encoding/binary"
	"iter"

	"tocsin/storage/jsonscan"
	"tocsin/storage/sqlerr"
)

// The functions here take valid JSON without space around it, and return parts of it.

// TrimJSON removes the space around a json value.
func TrimJSON(doc []byte) []byte { return bytes.Trim(doc, spaces) }

// JSONParts yields the members of an object, each with its key still quoted,
// or the elements of an array, with no key. A scalar has none.
func JSONParts(doc []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, part []byte) bool) {
		var err error
		s := jsonscan.Scanner{Text: doc}
		s.Parts(&err)(yield)
		if err != nil { // of valid JSON, only that which a function has built can be too deep
			Raise(sqlerr.StatementTooComplex, "JSON is nested more than %d deep", jsonscan.MaxDepth)
		}
	}
}

// JSONLength counts the parts.
func JSONLength(doc []byte) (n int) {
	for range JSONParts(doc) {
		n++
	}
	return n
}

// JSONText returns what ->> gives: a string without its quotes, NULL for null,
// and anything else as it is.
func JSONText(doc []byte) Datum {
	switch {
	case doc[0] == 'n':
		return Null
	case doc[0] != '"':
		return Bytes(doc)
	}
	var scratch []byte
	text, _ := jsonscan.Unquote(doc, &scratch)
	if bytes.IndexByte(scratch, 0) >= 0 {
		Raise(sqlerr.UntranslatableCharacter, "unsupported Unicode escape sequence")
	}
	return Bytes(text)
}

// JSONType is json_typeof.
func JSONType(doc []byte) string {
	switch doc[0] {
	case '{':
		return "object"
	case '[':
		return "array"
	case '"':
		return "string"
	case 't', 'f':
		return "boolean"
	case 'n':
		return "null"
	}
	return "number"
}

// AppendJSONKey appends bytes that sort as a jsonb does.
func AppendJSONKey(b, doc []byte) []byte {
	if string(doc) == "[]" {
		return append(b, 0) // only at the top level does it come first
	}
	return appendJSONKey(b, doc)
}

func appendJSONKey(b, doc []byte) []byte {
	switch JSONType(doc) {
	case "null":
		return append(b, 1)
	case "string":
		return append(append(append(b, 2), JSONText(doc).Bytes...), 0)
	case "number":
		return append(AppendNumericKey(append(b, 3), doc), 0)
	case "boolean":
		return append(b, 4, doc[0])
	}
	b = binary.BigEndian.AppendUint32(append(b, doc[0]), uint32(JSONLength(doc)))
	for key, part := range JSONParts(doc) {
		if key != nil {
			b = appendJSONKey(b, key)
		}
		b = appendJSONKey(b, part)
	}
	return b
}
