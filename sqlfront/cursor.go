package sqlfront

import (
	"context"
	"time"

	pg "github.com/pganalyze/pg_query_go/v6"

	"tocsin/sqlfront/parse"
	"tocsin/sqlfront/plan"
	"tocsin/storage/sqlerr"
)

// The bits of a DeclareCursorStmt's options.
const (
	cursorBinary = 0x01
	cursorScroll = 0x02
	cursorHold   = 0x20
)

func (s *Session) planDeclare(stmt *pg.DeclareCursorStmt, in plan.Input) (*plan.Plan, error) {
	if stmt.Options&cursorScroll != 0 {
		return nil, plan.Unsupported("DECLARE SCROLL CURSOR", "Cursors only move forward. Leave out SCROLL.")
	}
	inner, err := s.Plan(in.Inner(stmt.Query.GetSelectStmt()))
	if err != nil {
		return nil, err
	}
	hold := stmt.Options&cursorHold != 0
	run := func(ctx context.Context, p *plan.Call) (_ plan.Outcome, err error) {
		if !hold && !s.txn.several {
			if err := s.needBlock("DECLARE CURSOR"); err != nil {
				return plan.Outcome{}, err
			}
		}
		cursor := &portal{
			statement: &prepared{text: in.Text, shown: in.Shown, node: &parse.Postgres{Tree: stmt.Query}, cursor: true},
			plan:      inner, Call: plan.Call{Bytes: p.Bytes + len(in.Text)}, started: true, hold: hold, used: time.Now(),
		}
		if stmt.Options&cursorBinary != 0 {
			cursor.Formats = []int16{plan.BinaryFormat}
		}
		if err := s.keepPortal(stmt.Portalname, cursor); err != nil {
			return plan.Outcome{}, err
		}
		cursor.outcome, err = inner.Run(ctx, p)
		return plan.Outcome{Tag: "DECLARE CURSOR"}, err
	}
	return &plan.Plan{Params: inner.Params, Reads: true, Run: run}, nil
}

func (s *Session) planFetch(stmt *pg.FetchStmt, _ plan.Input) (*plan.Plan, error) {
	pl := &plan.Plan{Volatile: true}
	if cursor := s.portals[stmt.Portalname]; cursor != nil && !stmt.Ismove {
		pl.Fields, pl.Formats = cursor.plan.Fields, cursor.Formats
	}
	pl.Run = func(ctx context.Context, _ *plan.Call) (plan.Outcome, error) {
		cursor, err := s.portal(stmt.Portalname, "cursor")
		if err != nil {
			return plan.Outcome{}, err
		}
		if cursor.plan.Fields == nil || cursor.plan.Volatile || cursor.plan.Writes {
			return plan.Outcome{}, sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "portal %q cannot be run", stmt.Portalname).
				WithHint("FETCH and MOVE work on the portals of queries.")
		}
		if !cursor.started {
			if err := s.start(ctx, cursor); err != nil {
				return plan.Outcome{}, err
			}
		}
		cursor.used = time.Now()
		skip, take, err := span(stmt, cursor)
		if err != nil {
			return plan.Outcome{}, err
		}
		if _, err := (&fetch{cursor, skip}).discard(ctx); err != nil {
			return plan.Outcome{}, err
		}
		taken := &fetch{cursor, take}
		if !stmt.Ismove {
			return plan.Outcome{Tag: "FETCH", Counting: plan.RowsSent, Rows: taken}, nil
		}
		n, err := taken.discard(ctx)
		return plan.Affected("MOVE", n), err
	}
	return pl, nil
}

// span says how many rows a FETCH or MOVE passes over, and how many it then takes.
func span(stmt *pg.FetchStmt, cursor *portal) (skip, take int64, err error) {
	n := stmt.HowMany
	switch stmt.Direction {
	case pg.FetchDirection_FETCH_BACKWARD:
		n = -n
	case pg.FetchDirection_FETCH_ABSOLUTE:
		if n > 0 && cursor.ended && n > cursor.position {
			return 0, 0, nil
		}
		if n >= 0 {
			n -= cursor.position
		}
	}
	switch {
	case cursor.position == 0 && (n == 0 || n < 0 && stmt.Direction != pg.FetchDirection_FETCH_ABSOLUTE):
		return 0, 0, nil
	case n <= 0:
		return 0, 0, sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "cursor can only scan forward").
			WithHint("Declare the cursor again to read earlier rows.")
	case stmt.Direction == pg.FetchDirection_FETCH_ABSOLUTE, stmt.Direction == pg.FetchDirection_FETCH_RELATIVE:
		return n - 1, 1, nil
	}
	return 0, n, nil
}

// fetch is the next rows of a cursor, which stays open.
type fetch struct {
	cursor *portal
	left   int64
}

func (f *fetch) Next(ctx context.Context, formats []int16) ([][]byte, error) {
	if f.left == 0 {
		return nil, nil
	}
	f.left--
	return f.cursor.next(ctx, formats)
}

func (f *fetch) Close() { f.cursor.used = time.Now() }

func (f *fetch) discard(ctx context.Context) (n int64, err error) {
	for ; ; n++ {
		if row, err := f.Next(ctx, nil); err != nil || row == nil {
			return n, err
		}
	}
}

func (s *Session) planClose(stmt *pg.ClosePortalStmt, _ plan.Input) (*plan.Plan, error) {
	name := stmt.Portalname
	if name == "" {
		return plan.Command("CLOSE CURSOR ALL", func(context.Context) error {
			s.dropPortals(func(*portal) bool { return true })
			return nil
		}), nil
	}
	return plan.Command("CLOSE CURSOR", func(context.Context) error {
		_, err := s.portal(name, "cursor")
		s.dropPortal(name)
		return err
	}), nil
}
