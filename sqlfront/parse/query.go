package parse

import (
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// The limits on statements other than plain INSERT ... VALUES.
const (
	MaxStatementBytes = 1 << 20
	MaxOperators      = 5000
	MaxNesting        = 200
	// MaxQueryBytes bounds them together, since their trees are all held at once.
	MaxQueryBytes = 4 << 20
)

// Query parses every statement of a query string, or none. Empty statements
// are left out. The statements keep a reference to sql.
func Query(sql string) ([]Statement, error) {
	if err := column.CheckEncoding(view(sql)); err != nil {
		return nil, err
	}
	var statements []Statement
	total := 0
	for l := newLexer(sql, 0); l.kind != endToken; {
		if l.take(";") {
			continue
		}
		start := l.start
		if insert := plainInsert(&l); insert != nil {
			statements = append(statements, Statement{sql[start:l.passed], start, insert})
			continue
		}
		for !l.atStatementEnd() && l.passed-start <= MaxStatementBytes {
			l.next()
		}
		if err := checkSize(l.passed - start); err != nil {
			return nil, err.At(start + 1)
		}
		if total += l.passed - start; total > MaxQueryBytes {
			return nil, sqlerr.New(sqlerr.ProgramLimitExceeded, "the statements of this query string are longer than the limit of 4 MiB").
				WithHint("Send them one at a time.")
		}
		p := parser{lexer: newLexer(sql[:l.passed], start), origin: start}
		node := p.statement()
		if p.err != nil {
			return nil, p.err
		}
		statements = append(statements, Statement{sql[start:l.passed], start, node})
	}
	return statements, nil
}

func checkSize(size int) *sqlerr.Error {
	if size <= MaxStatementBytes {
		return nil
	}
	return sqlerr.New(sqlerr.ProgramLimitExceeded, "statement is longer than the limit of 1 MiB").WithHint(bulkHint)
}

const bulkHint = "Split it up. For many rows use COPY, or INSERT ... VALUES with only constants and parameters, " +
	"and no ON CONFLICT or RETURNING."
