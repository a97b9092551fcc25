package jsondoc_test

import (
	"testing"

	"tocsin/sqlfront/query/jsondoc"
)

// The cases are from PostgreSQL's manual.
func TestContains(t *testing.T) {
	for docs, want := range map[[2]string]bool{
		{`[1, 2, 3]`, `[3, 1]`}: true, {`[1, 2, [1, 3]]`, `[1, 3]`}: false, {`[1, 2, [1, 3]]`, `[[1, 3]]`}: true,
		{`{"foo": {"bar": "baz"}}`, `{"bar": "baz"}`}: false, {`["foo", "bar"]`, `"bar"`}: true, {`"bar"`, `["bar"]`}: false,
	} {
		if got := jsondoc.Contains(t.Context(), []byte(docs[0]), []byte(docs[1]), true); got != want {
			t.Errorf("%s @> %s is %v", docs[0], docs[1], got)
		}
	}
}
