// Package dml plans the statements that read and write rows. It knows of a session only
// what plan.Session offers.
package dml

import (
	"tocsin/engine/catalog"
	"tocsin/sqlfront/plan"
)

// Statements lists this package's statements, each with the least role that may run it.
var Statements = []plan.Entry{
	plan.For(catalog.ReaderRole, planCopy),
	plan.For(catalog.ReaderRole, planSubscribe),
	plan.For(catalog.WriterRole, planValues),
	plan.For(catalog.WriterRole, planInsert),
	plan.For(catalog.ReaderRole, planSelect),
	plan.For(catalog.ReaderRole, planExplain),
	plan.For(catalog.ReaderRole, planLock),
	plan.For(catalog.WriterRole, planDelete),
	plan.For(catalog.WriterRole, planUpdate),
}
