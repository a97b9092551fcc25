package parse

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	pg "github.com/pganalyze/pg_query_go/v6"

	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

var fleet = column.Schema{
	{Name: "deviceid", Type: column.Of(column.Int4)},
	{Name: "ts", Type: column.Type{Kind: column.Timestamp}},
	{Name: "temperature", Type: column.Of(column.Float4)},
}

func fleetInsert(rows int) string {
	var b strings.Builder
	for i := range rows {
		fmt.Fprintf(&b, ", (%d, '2024-01-01 00:00:%02d', %.2f)", i, i%60, 20+float64(i%977)/100)
	}
	return "INSERT INTO sensor VALUES" + b.String()[1:]
}

func sevens(v *column.Vector, _ column.Column, n int) error {
	for range n {
		if err := v.ParseText([]byte("7"), nil); err != nil {
			return err
		}
	}
	return nil
}

// run passes each batch of an insert to use, and then empties it.
func run(in *Insert, table column.Schema, b *column.Batch, use func()) error {
	rows, err := in.Open(table, Arguments{Now: time.Unix(86400, 6e8), Default: sevens})
	for more := true; more && err == nil; b.Reset() {
		if more, err = rows.Fill(b); err == nil {
			use()
		}
	}
	return err
}

func TestLargeInsertComesInBoundedBatches(t *testing.T) {
	const rows = 100_000
	b, next := column.NewBatch(fleet), int64(0)
	err := run(only[*Insert](t, fleetInsert(rows)), fleet, b, func() {
		if b.Len() > column.BatchRows {
			t.Errorf("a batch has %d rows", b.Len())
		}
		for _, id := range b.Columns[0].Ints {
			if next++; id != next-1 {
				t.Fatalf("row %d has %d", next, id)
			}
		}
	})
	if err != nil || next != rows {
		t.Errorf("%d rows, %v", next, err)
	}
}

func TestDefaultsAndNow(t *testing.T) {
	b, got := column.NewBatch(fleet), ""
	err := run(only[*Insert](t, "INSERT INTO t (ts, deviceid) VALUES (now(), DEFAULT), (current_timestamp::date, 1)"), fleet, b, func() {
		got = fmt.Sprint(b.Columns[0].Ints, b.Columns[1].Ints, b.Columns[2].Floats)
	})
	if want := "[7 1] [86401000000 86400000000] [7 7]"; err != nil || got != want {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestBadValueIsNamed(t *testing.T) {
	const sql = "INSERT INTO t VALUES (1, NULL, 2), (2, NULL, 'warm')"
	err := run(only[*Insert](t, sql), fleet, column.NewBatch(fleet), func() {})
	if e := sqlerr.From(err); e.Where != "VALUES, row 2, column temperature: 'warm'" || e.Position != strings.Index(sql, "'")+1 {
		t.Errorf("got %+v", e)
	}
}

func TestShortTextCannotSwellABatch(t *testing.T) {
	table := column.Schema{{Name: "a", Type: column.Of(column.Text)}}
	b := column.NewBatch(table)
	err := run(only[*Insert](t, "INSERT INTO t VALUES (1)"+strings.Repeat(", (1e131000)", 100)), table, b, func() {
		if b.Size() > column.BatchBytes+131072 {
			t.Errorf("a batch has %d bytes", b.Size())
		}
	})
	if err != nil {
		t.Error(err)
	}
}

func TestCellsCostNoAllocation(t *testing.T) {
	sql := fleetInsert(1000) + strings.Repeat(", ('1'::INT8, TIMESTAMP '2024-01-01 00:00:00', 1.5::numeric(4,1))", 1000)
	b := column.NewBatch(fleet)
	if n := testing.AllocsPerRun(3, func() { _ = run(only[*Insert](t, sql), fleet, b, func() {}) }); n > 50 {
		t.Errorf("%v allocations for 2,000 rows", n)
	}
}

func BenchmarkInsert(b *testing.B) {
	sql, batch := fleetInsert(1000), column.NewBatch(fleet)
	for b.Loop() {
		if err := run(only[*Insert](b, sql), fleet, batch, func() {}); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/1000, "ns/row")
}

// meaning spells a cell as treeMeaning spells PostgreSQL's reading of it.
func (c *cell) meaning() string {
	text := [...]string{nullCell: "null", trueCell: "true", falseCell: "false", nowCell: "now", defaultCell: "default"}[c.kind]
	switch c.kind {
	case numberCell:
		text = strings.TrimPrefix(c.text, "+")
		if n, err := strconv.ParseInt(text, 10, 32); err == nil && n != -1<<31 {
			text = fmt.Sprint(n)
		}
	case stringCell:
		value, _ := unquote(c.text, new([]byte))
		text = strconv.Quote(string(value))
	case parameterCell:
		text = fmt.Sprint("$", c.parameter)
	}
	if c.cast.Kind != 0 {
		text += "::" + c.cast.String()
	}
	return text
}

func treeMeaning(node *pg.Node) string {
	constant := node.GetAConst()
	switch {
	case node.GetSetToDefault() != nil:
		return "default"
	case node.GetParamRef() != nil:
		return fmt.Sprint("$", node.GetParamRef().Number)
	case node.GetFuncCall() != nil && node.GetFuncCall().Args == nil:
		return node.GetFuncCall().Funcname[0].GetString_().GetSval()
	case node.GetSqlvalueFunction().GetOp() == pg.SQLValueFunctionOp_SVFOP_CURRENT_TIMESTAMP:
		return "now"
	case node.GetAExpr() != nil && node.GetAExpr().Lexpr == nil && node.GetAExpr().Name[0].GetString_().GetSval() == "+":
		return treeMeaning(node.GetAExpr().Rexpr)
	case node.GetTypeCast() != nil:
		name := node.GetTypeCast().TypeName
		var modifiers []int
		for _, m := range name.Typmods {
			modifiers = append(modifiers, int(m.GetAConst().GetIval().GetIval()))
		}
		t, _ := column.TypeNamed(name.Names[len(name.Names)-1].GetString_().GetSval(), modifiers)
		return treeMeaning(node.GetTypeCast().Arg) + "::" + t.String()
	case constant.GetIsnull():
		return "null"
	case constant.GetIval() != nil:
		return fmt.Sprint(constant.GetIval().Ival)
	case constant.GetFval() != nil:
		return constant.GetFval().Fval
	case constant.GetBoolval() != nil:
		return fmt.Sprint(constant.GetBoolval().Boolval)
	case constant.GetSval() != nil:
		return strconv.Quote(constant.GetSval().Sval)
	}
	return node.String()
}

// FuzzInsert checks that PostgreSQL's parser reads alike whatever the fast path accepts.
func FuzzInsert(f *testing.F) {
	for _, rest := range []string{
		`t VALUES (1, -2.5e3, 'it''s'), (+.5, NULL, DEFAULT)`,
		`public."T" (time, "a b", Value) values(true,$1::int8,E'\x41\n\101\u00e9\ud83d\ude00\'')`,
		"t VALUES ($a$x$a$, /* /* */ */ now(), -- c\n CAST('1' AS double precision));",
		`t VALUES (timestamp(3) with time zone '2024-01-01', ('1.5'::numeric(4,2)), (-1)::character varying)`,
		`t VALUES (current_timestamp::date, time without time zone '1:00', 1::float(3))`,
	} {
		f.Add(rest)
	}
	f.Fuzz(func(t *testing.T, rest string) {
		sql := "INSERT INTO " + rest
		l := newLexer(sql, 0)
		in := plainInsert(&l)
		if in == nil || column.CheckEncoding([]byte(sql)) != nil {
			return
		}
		tree, err := in.Tree()
		if sqlerr.Is(err, sqlerr.StatementTooComplex) {
			return
		} else if err != nil {
			t.Fatal(err)
		}
		stmt := tree.GetInsertStmt()
		got, want := []string{in.Table.Value}, []string{stmt.Relation.Relname}
		for _, c := range in.Columns {
			got = append(got, c.Value)
		}
		for _, c := range stmt.Cols {
			want = append(want, c.GetResTarget().Name)
		}
		for r := in.reader(); r.kind != endToken; r.take(",") {
			for got = append(got, "row"); !r.take(")"); {
				var c cell
				r.next()
				r.cell(&c)
				got = append(got, c.meaning())
			}
		}
		for _, row := range stmt.SelectStmt.GetSelectStmt().ValuesLists {
			want = append(want, "row")
			for _, value := range row.GetList().Items {
				want = append(want, treeMeaning(value))
			}
		}
		if !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
		for kind := column.Bool; kind <= column.JSONB; kind++ {
			table := slices.Repeat(column.Schema{{Type: column.Of(kind)}}, in.width)
			if err := run(in, table, column.NewBatch(table), func() {}); sqlerr.Is(err, sqlerr.InternalError) {
				t.Fatal(err)
			}
		}
	})
}
