package value

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"iter"

	"tocsin/storage/sqlerr"
)

// The functions here take valid JSON without space around it, and return parts of it.

// TrimJSON removes the space around a json value.
func TrimJSON(doc []byte) []byte { return bytes.Trim(doc, spaces) }

// cutJSON splits the first value from what follows it.
func cutJSON(text []byte) (first, rest []byte) {
	text = bytes.TrimLeft(text, ",:"+spaces)
	depth := 0
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '"':
			for i++; text[i] != '"'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		case ',', ':', ' ', '\t', '\n', '\r':
			if depth == 0 {
				return text[:i], text[i:]
			}
		}
	}
	return text, nil
}

// JSONParts yields the members of an object, each with its key still quoted,
// or the elements of an array, with no key. A scalar has none.
func JSONParts(doc []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, part []byte) bool) {
		if doc[0] != '{' && doc[0] != '[' {
			return
		}
		for rest := doc[1 : len(doc)-1]; ; {
			var key, part []byte
			if doc[0] == '{' {
				key, rest = cutJSON(rest)
			}
			if part, rest = cutJSON(rest); len(part) == 0 || !yield(key, part) {
				return
			}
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
	case bytes.IndexByte(doc, '\\') < 0:
		return Bytes(doc[1 : len(doc)-1])
	}
	var s string
	Check(json.Unmarshal(doc, &s))
	text := String(s)
	if bytes.IndexByte(text.Bytes, 0) >= 0 {
		Raise(sqlerr.UntranslatableCharacter, "unsupported Unicode escape sequence")
	}
	return text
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
