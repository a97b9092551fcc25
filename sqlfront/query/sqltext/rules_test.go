package sqltext_test

import (
	"testing"

	"tocsin/sqlfront/query/sqltext"
)

func TestApply(t *testing.T) {
	rules := sqltext.Rules{"t1.c1": "first(t1.c1)", "sum(t1.c1)": "sum(t1.c1)"}
	for sql, want := range map[string]string{
		"(t1.c1 + sum(t1.c1))":       "(first(t1.c1) + sum(t1.c1))",
		"t1.c10, st1.c1, t1.c1":      "t1.c10, st1.c1, first(t1.c1)",
		"'t1.c1 ''t1.c1' || t1.c1":   "'t1.c1 ''t1.c1' || first(t1.c1)",
		"checksum(t1.c1) || 'it''s'": "checksum(first(t1.c1)) || 'it''s'",
	} {
		if got := rules.Apply(sql); got != want {
			t.Errorf("%s became %s, want %s", sql, got, want)
		}
	}
}
