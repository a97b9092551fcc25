package ddl

import (
	"context"

	"tocsin/sqlfront/parse"
	"tocsin/sqlfront/plan"
	"tocsin/storage/sqlerr"
)

func planCreateToken(s plan.Session, stmt *parse.CreateToken, _ plan.Input) (*plan.Plan, error) {
	const tag = "CREATE TOKEN"
	pl := plan.Listing(tag, []string{"token"}, func(ctx context.Context, _ *plan.Call, rows *plan.StoredRows) error {
		secret, err := s.DB().Define.CreateToken(ctx, stmt.Name.Value, stmt.User.Value)
		if err != nil {
			return err
		}
		s.Changed(nil)
		rows.AddText(secret)
		return nil
	})
	pl.Name, pl.Alters = tag, true
	return pl, nil
}

func planDropToken(s plan.Session, stmt *parse.DropToken, _ plan.Input) (*plan.Plan, error) {
	return plan.Change(s, "DROP TOKEN", func(ctx context.Context) ([]sqlerr.Notice, error) {
		return s.DB().Define.DropTokens(ctx, stmt.Names, stmt.IfExists)
	}), nil
}
