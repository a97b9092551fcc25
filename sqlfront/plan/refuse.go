package plan

import (
	"reflect"
	"regexp"
	"strings"
)

// RoleHint says how users get their rights.
const RoleHint = "A user has one role, given by CREATE USER ... IN ROLE reader, writer, operator or admin."

// alternatives says what to do in place of the statements that people try most.
var alternatives = map[string]struct{ name, hint string }{
	"CreateSchemaStmt": {"CREATE SCHEMA", "All tables live in the schema public."},
	"CreatedbStmt":     {"CREATE DATABASE", "There is one database, and any name means it."},
	"CreateTrigStmt":   {"CREATE TRIGGER", "CREATE HANDLER runs SQL on a stream's new rows."},
	"NotifyStmt":       {"NOTIFY", "Insert a row into a stream: those who LISTEN to it are notified."},
	"VacuumStmt":       {"VACUUM or ANALYZE", "Storage is kept in order in the background."},
	"GrantStmt":        {"GRANT or REVOKE", RoleHint},
	"GrantRoleStmt":    {"GRANT or REVOKE", RoleHint},
	"MergeStmt":        {"MERGE", "Use INSERT ... ON CONFLICT, or a KEYED table."},
}

var capitalized = regexp.MustCompile(`[A-Z][a-z]*`)

func refuse(stmt any) error {
	kind := reflect.TypeOf(stmt).Elem().Name()
	if a, ok := alternatives[kind]; ok {
		return Unsupported(a.name, a.hint)
	}
	words := capitalized.FindAllString(strings.TrimSuffix(kind, "Stmt"), -1)
	return Unsupported(strings.ToUpper(strings.Join(words, " ")), "docs/sql.md lists the statements that tocsin has.")
}
