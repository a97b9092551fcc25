package expr

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"tocsin/engine/aggregate"
	"tocsin/engine/detectcall"
	"tocsin/engine/overtime"
)

// referenceTables returns the rows of the reference's tables by section. A row
// has, for each cell, what the cell has in backquotes.
func referenceTables(t *testing.T) (page string, sections map[string][][][]string) {
	data, err := os.ReadFile("../../docs/functions.md")
	if err != nil {
		t.Fatal(err)
	}
	sections, code, section := map[string][][][]string{}, regexp.MustCompile("`[^`]+`"), ""
	for line := range strings.Lines(string(data)) {
		if title, ok := strings.CutPrefix(line, "## "); ok {
			section = strings.TrimSpace(title)
		} else if strings.HasPrefix(line, "| `") {
			var row [][]string
			for cell := range strings.SplitSeq(line, " | ") {
				spans := code.FindAllString(cell, -1)
				for i := range spans {
					spans[i] = strings.Trim(spans[i], "`")
				}
				row = append(row, spans)
			}
			sections[section] = append(sections[section], row)
		}
	}
	return string(data), sections
}

func TestReferenceListsExactlyTheFunctions(t *testing.T) {
	page, sections := referenceTables(t)
	want := map[string][]string{}
	for _, f := range scalarList {
		want["Scalar functions"] = append(want["Scalar functions"], f.signature)
	}
	for _, f := range slices.Concat(aggregate.Functions(), overtime.Functions()) {
		if f.IsSequence {
			want["Sequence functions"] = append(want["Sequence functions"], f.Signature)
		} else if spellings[f.Name] == "" {
			want["Aggregates"] = append(want["Aggregates"], f.Signature)
		}
	}
	for _, f := range detectcall.Functions(detectcall.Clock{}) {
		want["Detectors"] = append(want["Detectors"], f.Signature)
	}
	for section, signatures := range want {
		for _, row := range sections[section] {
			for _, listed := range row[0] {
				if i := slices.Index(signatures, listed); i >= 0 {
					signatures = slices.Delete(signatures, i, i+1)
				} else if strings.Contains(listed, "(") {
					t.Errorf("%s: %s is listed twice, or does not exist", section, listed)
				}
			}
		}
		if len(signatures) > 0 {
			t.Errorf("%s lacks %q", section, signatures)
		}
	}

	listed := map[string]string{"lag": "move"} // which has an entry of its own
	for _, row := range sections["Other spellings"] {
		for i, name := range row[0] {
			listed[name] = row[1][i]
		}
	}
	for name, canonical := range spellings {
		if listed[name] != canonical || len(listed) != len(spellings) {
			t.Errorf("the spellings must list %s as %s, and nothing unknown", name, canonical)
		}
	}
	for field := range fields {
		if !strings.Contains(page, "`"+field+"`") {
			t.Errorf("extract's field %s is missing", field)
		}
	}
}

func TestReferenceListsTheOperators(t *testing.T) {
	_, sections := referenceTables(t)
	var listed []string
	for _, row := range sections["Operators"] {
		for _, span := range row[0] {
			listed = append(listed, strings.Fields(strings.ToLower(strings.ReplaceAll(span, `\|`, "|")))...)
		}
	}
	for operator := range infixes {
		if !slices.Contains(listed, operator) && !slices.Contains([]string{"when", "then", "else", ","}, operator) {
			t.Errorf("operator %s is missing", operator)
		}
	}
}
