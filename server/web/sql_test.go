package web

import (
	"encoding/json"
	"testing"
)

// The params must be those that encoding/json finds.
func FuzzStatement(f *testing.F) {
	f.Add([]byte(`{"sql": "SELECT $1", "params": [1.50, "a\u00e9\n", "", null, true, {"a": [1]}]}`))
	f.Add([]byte(`{"sql": "x", "params": [1], "params": [2]}`))
	f.Fuzz(func(t *testing.T, content []byte) {
		st, err := readStatement(content)
		if err != nil {
			return
		}
		var want struct{ Params []json.RawMessage }
		if err := json.Unmarshal(content, &want); err != nil || len(want.Params) != len(st.Params) {
			t.Fatalf("got %q, want %s: %v", st.Params, want.Params, err)
		}
		for i, raw := range want.Params {
			text := string(raw)
			if raw[0] == '"' && json.Unmarshal(raw, &text) != nil {
				t.Fatalf("%s is not a string", raw)
			}
			if got := st.Params[i]; (got == nil) != (raw[0] == 'n') || got != nil && string(got) != text {
				t.Errorf("%s gives %q", raw, got)
			}
		}
	})
}
