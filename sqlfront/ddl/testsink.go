package ddl

import (
	"context"

	"tocsin/sqlfront/parse"
	"tocsin/sqlfront/plan"
)

func planTestSink(s plan.Session, stmt *parse.TestSink, _ plan.Input) (*plan.Plan, error) {
	return plan.Listing("TEST SINK", []string{"answer"}, func(ctx context.Context, _ *plan.Call, rows *plan.StoredRows) error {
		answer, err := s.DB().Jobs.TestSink(ctx, stmt.Name.Value)
		if err == nil {
			rows.AddText(answer)
		}
		return err
	}), nil
}
