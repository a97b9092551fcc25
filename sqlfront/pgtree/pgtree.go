package sqlfront

import (
	"strconv"

	pg "github.com/pganalyze/pg_query_go/v6"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// content returns the message inside a Node, or m itself if it is no Node.
func content(m protoreflect.Message) protoreflect.Message {
	if oneofs := m.Descriptor().Oneofs(); m.Descriptor().Name() == "Node" {
		if f := m.WhichOneof(oneofs.Get(0)); f != nil {
			return m.Get(f).Message()
		}
	}
	return m
}

// walk calls visit for each message of type T in a parse tree.
func walk[T proto.Message](tree proto.Message, visit func(T)) {
	m := content(tree.ProtoReflect())
	if found, ok := m.Interface().(T); ok {
		visit(found)
	}
	m.Range(func(f protoreflect.FieldDescriptor, v protoreflect.Value) bool {
		switch {
		case f.Kind() != protoreflect.MessageKind:
		case f.IsList():
			for i := range v.List().Len() {
				walk(v.List().Get(i).Message().Interface(), visit)
			}
		default:
			walk(v.Message().Interface(), visit)
		}
		return true
	})
}

// constantText returns the text of a constant or of an option's value, and
// false for NULL or anything else.
func constantText(n *pg.Node) (string, bool) {
	c := n.GetAConst()
	switch {
	case c.GetSval() != nil:
		return c.GetSval().Sval, true
	case c.GetIval() != nil:
		return strconv.Itoa(int(c.GetIval().Ival)), true
	case c.GetFval() != nil:
		return c.GetFval().Fval, true
	case c.GetBoolval() != nil:
		return strconv.FormatBool(c.GetBoolval().Boolval), true
	case n.GetString_() != nil:
		return n.GetString_().Sval, true
	case n.GetInteger() != nil:
		return strconv.Itoa(int(n.GetInteger().Ival)), true
	case n.GetFloat() != nil:
		return n.GetFloat().Fval, true
	case n.GetBoolean() != nil:
		return strconv.FormatBool(n.GetBoolean().Boolval), true
	}
	return "", false
}

// words returns a list of names. A star is "*".
func words(nodes []*pg.Node) []string {
	names := make([]string, len(nodes))
	for i, n := range nodes {
		if names[i] = n.GetString_().GetSval(); n.GetAStar() != nil {
			names[i] = "*"
		}
	}
	return names
}

// at turns a location in a parse tree into the position of an error.
func at(location int32) int { return int(location) + 1 }

// nowhere is the location of a node that the user did not write.
const nowhere = -1

func columnOf(table, name string) *pg.Node {
	return pg.MakeColumnRefNode([]*pg.Node{pg.MakeStrNode(table), pg.MakeStrNode(name)}, nowhere)
}

func tableNode(schema, name, alias string) *pg.Node {
	return &pg.Node{Node: &pg.Node_RangeVar{RangeVar: &pg.RangeVar{
		Schemaname: schema, Relname: name, Alias: &pg.Alias{Aliasname: alias},
		Inh: true, Relpersistence: "p", Location: nowhere,
	}}}
}

// selectOf returns a SELECT of the expressions, for the caller to add clauses to.
func selectOf(expressions ...*pg.Node) *pg.SelectStmt {
	stmt := &pg.SelectStmt{Op: pg.SetOperation_SETOP_NONE, LimitOption: pg.LimitOption_LIMIT_OPTION_DEFAULT}
	for _, e := range expressions {
		stmt.TargetList = append(stmt.TargetList, pg.MakeResTargetNodeWithVal(e, nowhere))
	}
	return stmt
}

// selectAll returns SELECT of the columns, or of *, from a table.
func selectAll(schema, table string, columns []string) *pg.SelectStmt {
	var list []*pg.Node
	for _, c := range columns {
		list = append(list, columnOf(table, c))
	}
	if list == nil {
		list = append(list, pg.MakeColumnRefNode([]*pg.Node{pg.MakeAStarNode()}, nowhere))
	}
	stmt := selectOf(list...)
	stmt.FromClause = []*pg.Node{tableNode(schema, table, table)}
	return stmt
}

// aliasOf is the name under which a statement's expressions see its table.
func aliasOf(r *pg.RangeVar) string {
	if r.Alias != nil {
		return r.Alias.Aliasname
	}
	return r.Relname
}
