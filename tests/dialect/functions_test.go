package dialect_test

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"tocsin/sqlfront/query/builtin"
	"tocsin/sqlfront/query/value"
)

// samples has two expressions over the table sample for each type of argument.
var samples = map[string][2]string{
	"bool": {"b", "i > 2"}, "int2": {"s", "3::int2"}, "int4": {"i", "s::int4"}, "int8": {"l", "i::int8"},
	"float4": {"r", "0.5::real"}, "float8": {"d", "r::float8"}, "numeric": {"n", "(l / 7.0)"},
	"text": {"t", "u"}, "name": {"t::name", "u::name"}, "bpchar": {"t::char(9)", "u::char(4)"}, "char": {`t::"char"`, `u::"char"`},
	"bytea": {"y", "'ab'::bytea"}, "uuid": {"id", "'00000000-0000-0000-0000-000000000002'::uuid"},
	"date": {"da", "ts::date"}, "time": {"ti", "ts::time"}, "timestamp": {"ts", "da::timestamp"}, "timestamptz": {"tz", "ts::timestamptz"},
	"interval": {"(ts - da)", "'1 mon -2 days 03:04:05.5'::interval"}, "json": {"j", "jb::json"}, "jsonb": {"jb", `'{"a": 1}'::jsonb`},
	"oid": {"s::oid", "3::oid"}, "xid": {"abs(s)::text::xid", "'3'::xid"}, "oidvector": {"abs(s)::text::oidvector", "'3'::oidvector"},
	"_text": {"ARRAY[u]", "ARRAY['a', u]"}, "_float8": {"ARRAY[0.25, 0.5]::float8[]", ""},
	"anyarray": {"ARRAY[i, s, 3]", "ARRAY[3, i]"}, "anyelement": {"i", "s::int4"}, "anynonarray": {"n", "b"},
	"any": {"coalesce(t, 'k')", "n"}, "record": {"(SELECT x FROM (SELECT i, t) x)", "(SELECT x FROM (SELECT 3, u) x)"},
}

// byHand lists the functions whose arguments must be of a special form, or whose
// results belong to the server. They are only in the .queries files.
var byHand = regexp.MustCompile(`^(now|.*_timestamp|random|gen_random_uuid|version|pg_.*|current_.*|session_user|set_config|to_reg.*|to_char|to_date|` +
	`convert_.*|jsonb?_to_record.*|extract|date_part|generate_series|_pg_expandarray|percentile_.*|ntile|getdatabaseencoding)$`)

// inexact lists the aggregates of floats, whose last digits depend on the order of the additions.
var inexact = regexp.MustCompile(`^(sum|avg|stddev.*|var.*|covar.*|regr_.*|corr)$`)

func sampleCall(f *builtin.Function) query {
	var args []string
	for i, t := range f.Args {
		args = append(args, "("+samples[t.Name][i%2]+")")
	}
	if f.Variadic {
		args = append(args, samples[f.Args[len(f.Args)-1].Name][1])
	}
	call := `"` + f.Name + `"(` + strings.Join(args, ", ") + ")"
	switch {
	case !strings.ContainsAny(f.Name, "abcdefghijklmnopqrstuvwxyz"):
		call = strings.Join(slices.Insert(args, len(args)-1, f.Name), " ")
	case f.Kind == builtin.Window:
		call += " OVER (ORDER BY k)"
	case f.Kind == builtin.OrderedSet:
		call = f.Name + "() WITHIN GROUP (ORDER BY " + args[0] + ")"
	case f.Kind == builtin.Aggregate && len(args) == 0:
		call = f.Name + "(*)"
	case f.Kind == builtin.Aggregate:
		call = strings.TrimSuffix(call, ")") + " ORDER BY k)"
	}
	q := query{sql: "SELECT " + call + " FROM sample"}
	if inexact.MatchString(f.Name) && (f.Result == value.Float4 || f.Result == value.Float8) {
		q.mark = "~"
	}
	return q
}

// Every signature in the tables is called on columns, so that none goes untested.
func TestEverySignature(t *testing.T) {
	t.Parallel()
	p := startPair(t)
	for _, f := range builtin.All() {
		if byHand.MatchString(f.Name) {
			continue
		}
		q := sampleCall(f)
		queries := []query{q}
		// One row's error hides the others' values.
		if ask(p.theirs, q, 0).code != "" && f.Kind <= builtin.Set {
			queries = nil
			for k := 1; k <= 5; k++ {
				queries = append(queries, query{sql: fmt.Sprintf("%s WHERE k = %d", q.sql, k)})
			}
		}
		for _, q := range queries {
			if difference := p.difference(q); difference != "" {
				t.Errorf("%s\n%s", q.sql, difference)
			}
		}
	}
}

func TestEveryFunctionIsTriedAndDocumented(t *testing.T) {
	var tried string
	for _, q := range readQueries(t, "testdata/functions.queries") {
		tried += " " + strings.ToLower(q.sql)
	}
	page, err := os.ReadFile("../../docs/queries.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range builtin.Names() {
		word := regexp.MustCompile(`\b` + name + `\b`)
		if byHand.MatchString(name) && !word.MatchString(tried) {
			t.Errorf("testdata/functions.queries does not call %s", name)
		}
		if !word.Match(page) {
			t.Errorf("docs/queries.md does not list %s", name)
		}
	}
}
