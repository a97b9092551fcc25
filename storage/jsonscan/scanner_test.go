package jsonscan

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"
)

// agree holds the scanner to the standard library.
func agree(t interface{ Fatalf(string, ...any) }, text []byte) {
	s := Scanner{Text: text}
	raw, err := s.Value()
	if errors.Is(err, ErrTooDeep) {
		return
	} else if err == nil {
		err = s.End()
	}
	if (err == nil) != json.Valid(text) {
		t.Fatalf("%q gives %v", text, err)
	}
	if err != nil || !utf8.Valid(text) {
		return
	}
	var want string
	if raw[0] == '"' && json.Unmarshal(raw, &want) == nil {
		if got, _ := Unquote(raw, new([]byte)); string(got) != want {
			t.Fatalf("%s is %q, not %q", raw, got, want)
		}
	}
	var elements []json.RawMessage
	if raw[0] == '[' && json.Unmarshal(raw, &elements) == nil {
		for _, part := range (&Scanner{Text: raw}).Parts(&err) {
			if len(elements) == 0 || !bytes.Equal(part, elements[0]) {
				t.Fatalf("%s has no part %s", raw, part)
			}
			elements = elements[1:]
		}
		if err != nil || len(elements) > 0 {
			t.Fatalf("%s: %v, with %d parts left", raw, err, len(elements))
		}
	}
}

func TestGrammarIsTheLibrarys(t *testing.T) {
	pieces := []string{`"`, `"a"`, `"a":`, `\`, `\u00e9`, `\ud83d`, `\ude00`, `n`, "null", "nan", "true", "0", "12", "-", ".", "e", "+", "[", "]", "{", "}", ":", ",", " ", "\n", "\x00"}
	rapid.Check(t, func(t *rapid.T) {
		for range 50 {
			text := strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 5).Draw(t, "value"), "")
			for _, whole := range []string{text, `"` + text + `"`, "[" + text + "]", "{" + text + "}"} {
				agree(t, []byte(whole))
			}
		}
	})
}

func TestNaNAndDepth(t *testing.T) {
	deepest := strings.Repeat("[", MaxDepth) + "1" + strings.Repeat("]", MaxDepth)
	for text, valid := range map[string]bool{`[nan, NaN, -nan, {"a": NAN}, null]`: true, "[nana]": false, "[--nan]": false, "Null": false, deepest: true, "[" + deepest + "]": false} {
		if _, err := (&Scanner{Text: []byte(text), NaN: true}).Value(); (err == nil) != valid {
			t.Errorf("%.40s gives %v", text, err)
		}
	}
}

func FuzzScanner(f *testing.F) {
	for _, seed := range []string{`{"a": [1.5e-3, true, null]}`, `"\ud83d\ude00\n\ud83d"`, `[{}, [], "x" , -0]`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) { agree(t, text) })
}
