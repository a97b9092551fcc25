package aggregate_test

import (
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"tocsin/storage/column"
	"tocsin/tests/need"
)

type publishedCase struct {
	Name, Kind, Expr string
	Columns          map[string][]any
	Types            map[string]string
	Expected         any
	Tolerance        float64
}

var publishedTypes = map[string]column.Type{
	"int": column.Of(column.Int4), "bool": column.Of(column.Bool), "float8": float8, "text": text,
	"date": column.Of(column.Date), "timestamp(0)": {Kind: column.Timestamp},
}

func TestPublishedCases(t *testing.T) {
	data, err := os.ReadFile(need.Shared(t, "cases", "functions.json"))
	if err != nil {
		t.Fatal(err)
	}
	var file struct{ Cases []publishedCase }
	if err := json.Unmarshal(data, &file); err != nil {
		t.Fatal(err)
	}
	ran := 0
	for _, c := range file.Cases {
		if c.Kind != "scalar" {
			t.Run(c.Name, c.run)
			ran++
		}
	}
	if ran == 0 {
		t.Fatal("the file has no aggregate or sequence case")
	}
}

// run reads an expression of the form "name(arguments)" or "name(arguments) - number".
func (c publishedCase) run(t *testing.T) {
	name, rest, _ := strings.Cut(c.Expr, "(")
	list, rest, _ := strings.Cut(rest, ")")
	var less float64
	if rest != "" {
		if _, err := fmt.Sscanf(rest, " - %g", &less); err != nil {
			t.Fatal(err)
		}
	}
	var args []any
	var vectors []*column.Vector
	for word := range strings.SplitSeq(list, ", ") {
		if values, ok := c.Columns[word]; ok {
			v := parsed(t, publishedTypes[c.Types[word]], values)
			args, vectors = append(args, v.Type), append(vectors, v)
		} else {
			args = append(args, literal(word))
		}
	}
	call := bind(t, name, args...)
	expected, ok := c.Expected.([]any)
	if !ok {
		expected = []any{c.Expected}
	}
	got, want := overOneKey(call, vectors...), valuesIn(parsed(t, call.Result, expected))
	if len(got) != len(want) {
		t.Fatalf("%s = %v, want %v", c.Expr, got, want)
	}
	for i := range want {
		if x, ok := got[i].(float64); ok {
			got[i] = x - less
		}
		if !near(got[i], want[i], c.Tolerance) {
			t.Fatalf("%s = %v, want %v", c.Expr, got, want)
		}
	}
}

func parsed(t *testing.T, as column.Type, values []any) *column.Vector {
	v := column.NewVector(as)
	for _, x := range values {
		if f, ok := x.(float64); ok {
			x = strconv.FormatFloat(f, 'f', -1, 64)
		}
		if x == nil {
			v.AppendNull()
		} else if err := v.ParseText(fmt.Append(nil, x), time.UTC); err != nil {
			t.Fatal(err)
		}
	}
	return v
}

func literal(word string) any {
	if n, err := strconv.ParseInt(word, 10, 64); err == nil {
		return n
	}
	if x, err := strconv.ParseFloat(word, 64); err == nil {
		return x
	}
	switch word {
	case "NULL":
		return nil
	case "true", "false":
		return word == "true"
	}
	return strings.Trim(word, "'")
}
