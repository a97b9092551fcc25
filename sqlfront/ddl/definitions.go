package ddl

import (
	"context"

	pg "github.com/pganalyze/pg_query_go/v6"

	"tocsin/sqlfront/dump"
	"tocsin/sqlfront/parse"
	"tocsin/sqlfront/plan"
	"tocsin/sqlfront/query"
)

func planShowDefinitions(s plan.Session, _ *parse.ShowDefinitions, _ plan.Input) (*plan.Plan, error) {
	pl := plan.Listing("SHOW", []string{"definition"}, func(_ context.Context, _ *plan.Call, rows *plan.StoredRows) error {
		objects := s.DB().Catalog()
		lines, err := dump.Script(objects, func(stmt *pg.SelectStmt) ([]query.Field, error) {
			q, err := s.PrepareUnder(objects, stmt)
			if err != nil {
				return nil, err
			}
			return q.Fields, nil
		})
		for _, line := range lines {
			rows.AddText(line)
		}
		return err
	})
	pl.Name = "SHOW DEFINITIONS"
	return pl, nil
}
