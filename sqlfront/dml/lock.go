package dml

import (
	"context"

	pg "github.com/pganalyze/pg_query_go/v6"

	"tocsin/sqlfront/plan"
	"tocsin/storage/sqlerr"
)

// accessShare is the mode of a LockStmt that pg_dump uses.
const accessShare = 1

// planLock accepts the lock that only keeps a table's rows readable, as a snapshot does.
func planLock(s plan.Session, stmt *pg.LockStmt, _ plan.Input) (*plan.Plan, error) {
	if stmt.Mode != accessShare {
		return nil, plan.Unsupported("this mode of LOCK", "Use pg_advisory_xact_lock. A commit fails with 40001 if a row that it changes was changed meanwhile.")
	}
	return plan.Command("LOCK TABLE", func(context.Context) error {
		if !s.InBlock() {
			return sqlerr.New(sqlerr.NoActiveTransaction, "LOCK TABLE can only be used in transaction blocks").WithHint("Run BEGIN first.")
		}
		for _, node := range stmt.Relations {
			if _, err := plan.TableOf(s, node.GetRangeVar()); err != nil && !sqlerr.Is(err, sqlerr.WrongObjectType) {
				return err
			}
		}
		return nil
	}), nil
}
