package parse

import (
	"errors"

	pg "github.com/pganalyze/pg_query_go/v6"
	pgparser "github.com/pganalyze/pg_query_go/v6/parser"
	"google.golang.org/protobuf/reflect/protoreflect"

	"tocsin/storage/sqlerr"
)

// postgresTree parses one statement, which starts offset bytes into its query string.
func postgresTree(text string, offset int) (*pg.Node, *sqlerr.Error) {
	if err := checkComplexity(text, offset); err != nil {
		return nil, err
	}
	result, err := pg.Parse(text)
	if err != nil {
		return nil, postgresError(err, text, offset)
	}
	if len(result.Stmts) != 1 {
		return nil, sqlerr.New(sqlerr.SyntaxError, "cannot tell where this statement ends").At(offset + 1).
			WithHint("Write each E'...' string in one piece.")
	}
	tree := result.Stmts[0].Stmt
	if offset > 0 {
		shift(tree.ProtoReflect(), int32(offset))
	}
	return tree, nil
}

// checkComplexity keeps from PostgreSQL's parser what would overflow the C
// stack. Every level of a tree takes a bracket, an operator or a keyword. The
// tokens are PostgreSQL's own, so nothing can hide from the count.
func checkComplexity(text string, offset int) *sqlerr.Error {
	if len(text) <= 2*MaxNesting {
		return nil
	}
	scanned, err := pg.Scan(text)
	if err != nil {
		return postgresError(err, text, offset)
	}
	operators, depth := 0, 0
	for _, t := range scanned.Tokens {
		switch t.Token {
		case pg.Token_ASCII_40, pg.Token_ASCII_91:
			depth++
		case pg.Token_ASCII_41, pg.Token_ASCII_93:
			depth--
		case pg.Token_IDENT, pg.Token_ICONST, pg.Token_FCONST, pg.Token_SCONST, pg.Token_PARAM,
			pg.Token_NULL_P, pg.Token_TRUE_P, pg.Token_FALSE_P, pg.Token_DEFAULT,
			pg.Token_ASCII_44, pg.Token_ASCII_46, pg.Token_SQL_COMMENT, pg.Token_C_COMMENT:
		default:
			operators++
		}
		if depth > MaxNesting {
			return tooDeep().At(offset + int(t.Start) + 1)
		}
		if operators > MaxOperators {
			return sqlerr.New(sqlerr.StatementTooComplex, "statement has more than the limit of %d operators and keywords", MaxOperators).
				WithHint(bulkHint)
		}
	}
	return nil
}

func tooDeep() *sqlerr.Error {
	return sqlerr.New(sqlerr.StatementTooComplex, "expression is nested deeper than the limit of %d", MaxNesting).
		WithHint("Simplify the expression.")
}

func postgresError(err error, text string, offset int) *sqlerr.Error {
	var syntax *pgparser.Error
	if !errors.As(err, &syntax) {
		return tooDeep() // the tree is past protobuf's limit on recursion
	}
	e := sqlerr.New(sqlerr.SyntaxError, "%s", clip(syntax.Message))
	if syntax.Cursorpos <= 0 {
		return e
	}
	characters := 0
	for i := range text {
		if characters++; characters == syntax.Cursorpos {
			return e.At(offset + i + 1)
		}
	}
	return e.At(offset + len(text) + 1)
}

// clip shortens a message that quotes a long token.
func clip(message string) string {
	characters := 0
	for i := range message {
		if characters++; characters > 200 {
			return message[:i] + `..."`
		}
	}
	return string([]rune(message))
}

// shift moves every known location in a tree.
func shift(m protoreflect.Message, by int32) {
	if f := m.Descriptor().Fields().ByName("location"); f != nil && f.Kind() == protoreflect.Int32Kind {
		if location := int32(m.Get(f).Int()); location >= 0 {
			m.Set(f, protoreflect.ValueOfInt32(location+by))
		}
	}
	if oneofs := m.Descriptor().Oneofs(); oneofs.Len() == 1 {
		// Range would try each of a Node's hundreds of fields.
		if f := m.WhichOneof(oneofs.Get(0)); f != nil {
			shift(m.Get(f).Message(), by)
		}
		return
	}
	m.Range(func(f protoreflect.FieldDescriptor, v protoreflect.Value) bool {
		switch {
		case f.Kind() != protoreflect.MessageKind:
		case f.IsList():
			for i := range v.List().Len() {
				shift(v.List().Get(i).Message(), by)
			}
		default:
			shift(v.Message(), by)
		}
		return true
	})
}
