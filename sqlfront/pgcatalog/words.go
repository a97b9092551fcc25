package pgcatalog

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	pg "github.com/pganalyze/pg_query_go/v6"

	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

var namePart = regexp.MustCompile(`^\s*(?:"((?:[^"]|"")+)"|([A-Za-z_[:^ascii:]][\w$[:^ascii:]]*))\s*(\.|$)`)

// SplitName reads a dotted name as SQL does, or returns nil if it is none.
func SplitName(text string) (parts []string) {
	for {
		m := namePart.FindStringSubmatch(text)
		if m == nil {
			return nil
		}
		parts = append(parts, strings.ReplaceAll(m[1], `""`, `"`)+strings.Map(lowerASCII, m[2]))
		if m[3] == "" {
			return parts
		}
		text = text[len(m[0]):]
	}
}

func lowerASCII(r rune) rune {
	if 'A' <= r && r <= 'Z' {
		return r - 'A' + 'a'
	}
	return r
}

func parseIdent(_ *Catalog, in arguments) (any, error) {
	parts := SplitName(in.text(0))
	if parts == nil {
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, `string is not a valid identifier: "%s"`, column.Excerpt([]byte(in.text(0))))
	}
	return textArray(parts), nil
}

var elementEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

// textArray spells a list that is not empty as a text[].
func textArray(list []string) string {
	quoted := make([]string, len(list))
	for i, element := range list {
		quoted[i] = `"` + elementEscapes.Replace(element) + `"`
	}
	return "{" + strings.Join(quoted, ",") + "}"
}

// TableFunction returns the rows of a catalog function in FROM, or nil if there
// is no such function.
func (c *Catalog) TableFunction(schema, name string, args []*string) column.Source {
	switch {
	case len(args) > 0 || schema != "" && schema != catalogSchema.name:
	case name == "pg_get_keywords":
		return keywords()
	case name == "pg_show_all_settings":
		return c.Relation("", "pg_settings").Source
	}
	return nil
}

// keywords asks the scanner which of its tokens' names are keywords.
var keywords = sync.OnceValue(func() *column.Rows {
	text := column.Of(column.Text)
	rows := &column.Rows{Columns: column.Schema{{Name: "word", Type: text}, {Name: "catcode", Type: text}, {Name: "catdesc", Type: text}}}
	categories := map[pg.KeywordKind][]string{
		pg.KeywordKind_UNRESERVED_KEYWORD:     {"U", "unreserved"},
		pg.KeywordKind_COL_NAME_KEYWORD:       {"C", "unreserved (cannot be function or type name)"},
		pg.KeywordKind_TYPE_FUNC_NAME_KEYWORD: {"T", "reserved (can be function or type name)"},
		pg.KeywordKind_RESERVED_KEYWORD:       {"R", "reserved"},
	}
	batch := column.NewBatch(rows.Columns)
	for _, token := range slices.Sorted(maps.Keys(pg.Token_value)) {
		word := strings.ToLower(strings.TrimSuffix(token, "_P"))
		scanned, err := pg.Scan(word)
		if err != nil || len(scanned.Tokens) != 1 || scanned.Tokens[0].KeywordKind == pg.KeywordKind_NO_KEYWORD {
			continue
		}
		for i, cell := range append([]string{word}, categories[scanned.Tokens[0].KeywordKind]...) {
			batch.Columns[i].AppendString(cell)
		}
	}
	rows.Batches = []*column.Batch{batch}
	return rows
})
