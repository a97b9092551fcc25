// Package pgtree reads and builds pieces of PostgreSQL's parse trees. It knows nothing of
// what a statement means.
package pgtree

import (
	"strconv"

	pg "github.com/pganalyze/pg_query_go/v6"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// Content returns the message inside a Node.
func Content(n *pg.Node) proto.Message { return content(n.ProtoReflect()).Interface() }

// content returns the message inside a Node, or m itself if it is no Node.
func content(m protoreflect.Message) protoreflect.Message {
	if oneofs := m.Descriptor().Oneofs(); m.Descriptor().Name() == "Node" {
		if f := m.WhichOneof(oneofs.Get(0)); f != nil {
			return m.Get(f).Message()
		}
	}
	return m
}

// Walk calls visit for each message of type T in a parse tree.
func Walk[T proto.Message](tree proto.Message, visit func(T)) {
	m := content(tree.ProtoReflect())
	if found, ok := m.Interface().(T); ok {
		visit(found)
	}
	m.Range(func(f protoreflect.FieldDescriptor, v protoreflect.Value) bool {
		switch {
		case f.Kind() != protoreflect.MessageKind:
		case f.IsList():
			for i := range v.List().Len() {
				Walk(v.List().Get(i).Message().Interface(), visit)
			}
		default:
			Walk(v.Message().Interface(), visit)
		}
		return true
	})
}

// ConstantText returns the text of a constant or of an option's value, and
// false for NULL or anything else.
func ConstantText(n *pg.Node) (string, bool) {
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

// Words returns a list of names. A star is "*".
func Words(nodes []*pg.Node) []string {
	names := make([]string, len(nodes))
	for i, n := range nodes {
		if names[i] = n.GetString_().GetSval(); n.GetAStar() != nil {
			names[i] = "*"
		}
	}
	return names
}

// At turns a location in a parse tree into the position of an error.
func At(location int32) int { return int(location) + 1 }

// Nowhere is the location of a node that the user did not write.
const Nowhere = -1

// ColumnOf returns a reference to a column of a table.
func ColumnOf(table, name string) *pg.Node {
	return pg.MakeColumnRefNode([]*pg.Node{pg.MakeStrNode(table), pg.MakeStrNode(name)}, Nowhere)
}

// TableNode returns an item of FROM.
func TableNode(schema, name, alias string) *pg.Node {
	return &pg.Node{Node: &pg.Node_RangeVar{RangeVar: &pg.RangeVar{
		Schemaname: schema, Relname: name, Alias: &pg.Alias{Aliasname: alias},
		Inh: true, Relpersistence: "p", Location: Nowhere,
	}}}
}

// SelectOf returns a SELECT of the expressions, for the caller to add clauses to.
func SelectOf(expressions ...*pg.Node) *pg.SelectStmt {
	stmt := &pg.SelectStmt{Op: pg.SetOperation_SETOP_NONE, LimitOption: pg.LimitOption_LIMIT_OPTION_DEFAULT}
	for _, e := range expressions {
		stmt.TargetList = append(stmt.TargetList, pg.MakeResTargetNodeWithVal(e, Nowhere))
	}
	return stmt
}

// SelectAll returns SELECT of the columns, or of *, from a table.
func SelectAll(schema, table string, columns []string) *pg.SelectStmt {
	var list []*pg.Node
	for _, c := range columns {
		list = append(list, ColumnOf(table, c))
	}
	if list == nil {
		list = append(list, pg.MakeColumnRefNode([]*pg.Node{pg.MakeAStarNode()}, Nowhere))
	}
	stmt := SelectOf(list...)
	stmt.FromClause = []*pg.Node{TableNode(schema, table, table)}
	return stmt
}

// AliasOf is the name under which a statement's expressions see its table.
func AliasOf(r *pg.RangeVar) string {
	if r.Alias != nil {
		return r.Alias.Aliasname
	}
	return r.Relname
}
