// Package copydata reads and writes the data of COPY, in PostgreSQL's text, CSV
// and binary formats. It knows nothing of the protocol's messages, the catalog
// or transactions.
package copydata

import (
	"slices"
	"strconv"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"
	"golang.org/x/text/encoding/charmap"

	"tocsin/storage/sqlerr"
)

// Options say how the rows of one COPY are spelled.
type Options struct {
	// Binary is set for FORMAT binary, whose cells are in their binary form.
	Binary bool

	csv                      bool
	header, matchHeader      bool
	delimiter, quote, escape byte
	null                     string
	charset                  *charmap.Charmap
	columns                  []string
	// These have an entry for each of the columns.
	forceQuote, forceNotNull, forceNull []bool
}

var optionNames = []string{"format", "freeze", "delimiter", "null", "header", "quote", "escape",
	"force_quote", "force_not_null", "force_null", "encoding"}

// optionReader keeps the first error.
type optionReader struct {
	given map[string]*pg.DefElem
	err   error
}

// ReadOptions checks all of a statement but what it copies: the named columns,
// in this order, of a table or, where that is "", of a query.
func ReadOptions(stmt *pg.CopyStmt, table string, columns []string) (*Options, error) {
	switch {
	case stmt.Filename != "" || stmt.IsProgram:
		return nil, sqlerr.New(sqlerr.FeatureNotSupported, "COPY cannot reach the server's files or programs").
			WithHint(`Use STDIN or STDOUT, as psql's \copy and tocsin load do.`)
	case stmt.WhereClause != nil:
		return nil, sqlerr.New(sqlerr.FeatureNotSupported, "COPY FROM ... WHERE is not supported").
			WithHint("Copy into another table, then use INSERT ... SELECT.")
	}
	r := optionReader{given: map[string]*pg.DefElem{}}
	for _, node := range stmt.Options {
		option := node.GetDefElem()
		if !slices.Contains(optionNames, option.Defname) {
			return nil, sqlerr.New(sqlerr.SyntaxError, "option %q not recognized", option.Defname).At(int(option.Location)+1).
				Suggest(option.Defname, optionNames, "The options are "+strings.Join(optionNames, ", ")+".")
		}
		if r.given[option.Defname] != nil {
			return nil, sqlerr.New(sqlerr.SyntaxError, "conflicting or redundant options").At(int(option.Location) + 1)
		}
		r.given[option.Defname] = option
	}
	o := &Options{columns: columns}
	r.readFormat(o, stmt.IsFrom)
	r.readCharacters(o)
	r.readEncoding(o, stmt.IsFrom)
	o.forceQuote = r.columnSet("force_quote", !stmt.IsFrom, "TO", table, columns)
	o.forceNotNull = r.columnSet("force_not_null", stmt.IsFrom, "FROM", table, columns)
	o.forceNull = r.columnSet("force_null", stmt.IsFrom, "FROM", table, columns)
	if r.err != nil {
		return nil, r.err
	}
	return o, nil
}

func (r *optionReader) refuse(when bool, code sqlerr.Code, format string, args ...any) {
	if when && r.err == nil {
		r.err = sqlerr.New(code, format, args...)
	}
}

func (r *optionReader) text(name, otherwise string) string {
	option := r.given[name]
	if option == nil {
		return otherwise
	}
	switch arg := option.Arg.GetNode().(type) {
	case *pg.Node_String_:
		return arg.String_.Sval
	case *pg.Node_Integer:
		return strconv.Itoa(int(arg.Integer.Ival))
	case *pg.Node_Float:
		return arg.Float.Fval
	case *pg.Node_Boolean:
		return strconv.FormatBool(arg.Boolean.Boolval)
	case *pg.Node_AStar:
		return "*"
	}
	r.refuse(true, sqlerr.SyntaxError, "%s requires a parameter", name)
	return otherwise
}

func (r *optionReader) boolean(name string) bool {
	if option := r.given[name]; option == nil || option.Arg == nil {
		return option != nil
	}
	i := slices.Index([]string{"false", "true", "off", "on", "0", "1"}, strings.ToLower(r.text(name, "")))
	r.refuse(i < 0, sqlerr.SyntaxError, "%s requires a Boolean value", name)
	return i%2 == 1
}

func (r *optionReader) readFormat(o *Options, from bool) {
	format := r.text("format", "text")
	o.Binary, o.csv = format == "binary", format == "csv"
	r.refuse(!o.Binary && !o.csv && format != "text", sqlerr.InvalidParameterValue, "COPY format %q not recognized", format)
	r.boolean("freeze") // it only tunes PostgreSQL's internals
	o.matchHeader = strings.EqualFold(r.given["header"].GetArg().GetString_().GetSval(), "match")
	o.header = o.matchHeader || r.boolean("header")
	r.refuse(o.matchHeader && !from, sqlerr.FeatureNotSupported, `cannot use "match" with HEADER in COPY TO`)
	for _, name := range []string{"delimiter", "null"} {
		r.refuse(o.Binary && r.given[name] != nil, sqlerr.SyntaxError, "cannot specify %s in BINARY mode", strings.ToUpper(name))
	}
	r.refuse(o.Binary && o.header, sqlerr.FeatureNotSupported, "cannot specify HEADER in BINARY mode")
	for _, name := range []string{"quote", "escape", "force_quote", "force_not_null", "force_null"} {
		r.refuse(!o.csv && r.given[name] != nil, sqlerr.FeatureNotSupported,
			"COPY %s available only in CSV mode", strings.ReplaceAll(name, "_", " "))
	}
}

func (r *optionReader) character(name string, otherwise byte) byte {
	text := r.text(name, string(rune(otherwise)))
	r.refuse(len(text) != 1, sqlerr.FeatureNotSupported, "COPY %s must be a single one-byte character", name)
	if len(text) != 1 {
		return otherwise
	}
	r.refuse(text == "\r" || text == "\n", sqlerr.InvalidParameterValue, "COPY %s cannot be newline or carriage return", name)
	return text[0]
}

func (r *optionReader) readCharacters(o *Options) {
	if o.csv {
		o.delimiter, o.null, o.quote = r.character("delimiter", ','), r.text("null", ""), r.character("quote", '"')
		o.escape = r.character("escape", o.quote)
	} else {
		o.delimiter, o.null, o.quote = r.character("delimiter", '\t'), r.text("null", `\N`), '\\'
	}
	r.refuse(strings.ContainsAny(o.null, "\r\n"), sqlerr.InvalidParameterValue, "COPY null representation cannot use newline or carriage return")
	r.refuse(!o.csv && strings.IndexByte(`\.abcdefghijklmnopqrstuvwxyz0123456789`, o.delimiter) >= 0,
		sqlerr.InvalidParameterValue, `COPY delimiter cannot be "%c"`, o.delimiter)
	r.refuse(o.delimiter == o.quote, sqlerr.InvalidParameterValue, "COPY delimiter and quote must be different")
	r.refuse(strings.IndexByte(o.null, o.delimiter) >= 0, sqlerr.FeatureNotSupported, "COPY delimiter must not appear in the NULL specification")
	r.refuse(o.csv && strings.IndexByte(o.null, o.quote) >= 0, sqlerr.FeatureNotSupported, "CSV quote character must not appear in the NULL specification")
}

var charsets = map[string]*charmap.Charmap{
	"utf8": nil, "unicode": nil, "sqlascii": nil,
	"latin1": charmap.ISO8859_1, "iso88591": charmap.ISO8859_1,
	"latin2": charmap.ISO8859_2, "iso88592": charmap.ISO8859_2,
	"latin9": charmap.ISO8859_15, "iso885915": charmap.ISO8859_15,
	"win1250": charmap.Windows1250, "windows1250": charmap.Windows1250,
	"win1251": charmap.Windows1251, "windows1251": charmap.Windows1251,
	"win1252": charmap.Windows1252, "windows1252": charmap.Windows1252,
}

func (r *optionReader) readEncoding(o *Options, from bool) {
	name := r.text("encoding", "UTF8")
	charset, ok := charsets[strings.NewReplacer("-", "", "_", "").Replace(strings.ToLower(name))]
	if r.err == nil && (!ok || charset != nil && !from) {
		r.err = sqlerr.New(sqlerr.FeatureNotSupported, "COPY encoding %q is not supported", name).
			WithHint("COPY writes UTF8. It also reads LATIN1, LATIN2, LATIN9, WIN1250, WIN1251 and WIN1252.")
	}
	o.charset = charset
}

func (r *optionReader) columnSet(name string, allowed bool, direction, table string, columns []string) []bool {
	set, option := make([]bool, len(columns)), r.given[name]
	if option == nil {
		return set
	}
	r.refuse(!allowed, sqlerr.FeatureNotSupported, "COPY %s only available using COPY %s", strings.ReplaceAll(name, "_", " "), direction)
	if option.Arg.GetAStar() != nil {
		return slices.Repeat([]bool{true}, len(columns))
	}
	names := option.Arg.GetList().GetItems()
	r.refuse(names == nil, sqlerr.InvalidParameterValue, "argument to option %q must be a list of column names", name)
	for _, node := range names {
		column := node.GetString_().GetSval()
		i := slices.Index(columns, column)
		r.refuse(i < 0 && table == "", sqlerr.UndefinedColumn, "column %q does not exist", column)
		r.refuse(i < 0, sqlerr.UndefinedColumn, "%s column %q is not among the columns of %q that are copied", strings.ToUpper(name), column, table)
		if i >= 0 {
			set[i] = true
		}
	}
	return set
}
