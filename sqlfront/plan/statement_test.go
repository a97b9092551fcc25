package plan

import (
	"testing"

	pg "github.com/pganalyze/pg_query_go/v6"

	"tocsin/engine/catalog"
	"tocsin/sqlfront/parse"
	"tocsin/storage/sqlerr"
)

func input(t *testing.T, sql string) Input {
	node, err := parse.One(sql)
	if err != nil {
		t.Fatal(err)
	}
	return Input{Node: node, Text: sql}
}

type session struct{ Session }

func TestAStatementWithoutAnEntryIsRefused(t *testing.T) {
	for sql, want := range map[string]string{"SHOW ENGINES": "SHOW ENGINES is not supported", "CREATE EXTENSION x": "CREATE EXTENSION is not supported"} {
		_, err := Join().Plan(session{}, input(t, sql))
		if !sqlerr.Is(err, sqlerr.FeatureNotSupported) || sqlerr.From(err).Message != want {
			t.Errorf("%s: %v", sql, err)
		}
	}
}

func TestAPlanNeedsTheHigherOfTwoRoles(t *testing.T) {
	for _, c := range []struct{ entry, asked, want catalog.Role }{
		{catalog.WriterRole, "", catalog.WriterRole},
		{catalog.AdminRole, catalog.WriterRole, catalog.AdminRole},
		{catalog.ReaderRole, catalog.WriterRole, catalog.WriterRole},
		{catalog.WriterRole, catalog.AdminRole, catalog.AdminRole},
	} {
		entry := For(c.entry, func(Session, *pg.SelectStmt, Input) (*Plan, error) { return &Plan{Needs: c.asked}, nil })
		if pl, err := Join([]Entry{entry}).Plan(session{}, input(t, "SELECT 1")); err != nil || pl.Needs != c.want {
			t.Errorf("%v: got %v, %v", c, pl, err)
		}
	}
}
