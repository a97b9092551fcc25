// Package dump spells a catalog as the statements that create it, for psql. Run on the same
// server they lose no state. It knows nothing of sessions or of rows, and gives away no secret.
package dump

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"tocsin/engine/catalog"
	"tocsin/engine/spec"
	"tocsin/sqlfront/parse"
	"tocsin/sqlfront/query"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// Describe returns the columns of a query.
type Describe func(*pg.SelectStmt) ([]query.Field, error)

type script struct {
	objects    *catalog.Catalog
	describe   Describe
	statements []string
	// variables are the psql variables that stand for secrets.
	variables []string
}

// Script returns the lines of a script, each a statement or a comment. An object comes after
// all that it needs, and otherwise by its name, so that equal catalogs give equal text.
func Script(objects *catalog.Catalog, describe Describe) ([]string, error) {
	s := &script{objects: objects, describe: describe}
	s.add("SET client_min_messages = warning")
	s.add("SET TIME ZONE 'UTC'")
	s.tables()
	s.engines()
	if err := s.views(); err != nil {
		return nil, err
	}
	if err := cmp.Or(s.jobs(catalog.Handler), s.jobs(catalog.Sink)); err != nil {
		return nil, err
	}
	s.alarms()
	// Sources come when all is ready for their rows.
	if err := s.jobs(catalog.Source); err != nil {
		return nil, err
	}
	s.users()
	head := "-- The definitions of a tocsin database. Run this file with psql -f.\n-- It has no rows, and no tokens: those are stored only as hashes."
	if s.variables != nil {
		head += "\n-- Give each of these secrets with -v name=value:\n--   " + strings.Join(s.variables, "\n--   ")
	}
	return append([]string{head + "\n\\set ON_ERROR_STOP on"}, s.statements...), nil
}

func (s *script) add(format string, args ...any) {
	s.statements = append(s.statements, fmt.Sprintf(format, args...)+";")
}

// replacing adds a CREATE statement as CREATE OR REPLACE.
func (s *script) replacing(statement string) {
	s.add("CREATE OR REPLACE%s", strings.TrimPrefix(statement, "CREATE"))
}

var notInVariable = regexp.MustCompile(`[^A-Za-z0-9_]`)

// secret returns a reference to a new variable, named after an object and one of its options.
func (s *script) secret(object, option string) string {
	stem := notInVariable.ReplaceAllString(object+"_"+option, "_")
	name := stem
	for n := 2; slices.Contains(s.variables, name); n++ {
		name = stem + strconv.Itoa(n)
	}
	s.variables = append(s.variables, name)
	return ":'" + name + "'"
}

// engines go against the flow of rows, since one may write to the input of another.
func (s *script) engines() {
	for _, e := range slices.Backward(s.objects.FlowOrder()) {
		def := *e.Definition
		// The offset only said where it started.
		def.Options = slices.DeleteFunc(slices.Clone(def.Options), func(o spec.Option) bool { return o.Name.Value == spec.OptionOffset })
		if !def.Like || s.objects.KindOf(def.Source.Value) != "" {
			s.replacing(def.SQL())
			continue
		}
		// The table that it was made like is gone.
		s.table(&catalog.Table{Name: def.Source.Value, Kind: catalog.Stream, Columns: s.objects.TableByID(e.Source).Columns})
		s.replacing(def.SQL())
		s.add("DROP TABLE %s", column.QuoteName(def.Source.Value))
	}
}

func (s *script) jobs(kind catalog.JobKind) error {
	for _, job := range catalog.ByName(s.objects.Jobs) {
		if job.Kind != kind {
			continue
		}
		node, err := parse.One(job.Shown)
		if err != nil {
			return sqlerr.From(err).At(0)
		}
		text, from := "", 0
		for _, option := range node.(*parse.CreateJob).Options {
			shown, given := option.Value.Value, job.Options[option.Name.Value]
			// What is shown has stars for a secret, and a URL lacks its user and password.
			if shown != given && (strings.Contains(shown, "***") || strings.Contains(given, "@")) {
				start := option.Value.Position - 1
				text += job.Shown[from:start] + s.secret(job.Name, option.Name.Value)
				from = start + len(column.QuoteLiteral(shown))
			}
		}
		s.replacing(text + job.Shown[from:])
	}
	return nil
}

// alarms leaves out the mutes of MUTE ALARM, which belong to alarms and not to the rules.
func (s *script) alarms() {
	if r := s.objects.TableByID(catalog.AlarmLog.ID).Retention; r != catalog.AlarmLog.Retention {
		s.add("ALTER TABLE %s %s", catalog.AlarmLog.Name, retentionActions(r))
	}
	for _, route := range catalog.ByName(s.objects.Routes) {
		s.replacing(route.Shown)
	}
	for _, mute := range catalog.ByName(s.objects.Mutes) {
		if mute.Only == (catalog.Shelved{}) {
			s.replacing(mute.Shown)
		}
	}
}

func (s *script) users() {
	for _, u := range catalog.ByName(s.objects.Users) {
		password := ""
		if u.Verifier != "" {
			password = " PASSWORD " + s.secret(u.Name, "password")
		}
		s.add("CREATE USER IF NOT EXISTS %s%s IN ROLE %s", column.QuoteName(u.Name), password, column.QuoteName(string(u.Role)))
	}
}
