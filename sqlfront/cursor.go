package sqlfront

import (
	"context"
	"time"

	pg "github.com/pganalyze/pg_query_go/v6"

	"tocsin/sqlfront/parse"
	"tocsin/storage/sqlerr"
)

// The bits of a DeclareCursorStmt's options.
const (
	cursorBinary = 0x01
	cursorScroll = 0x02
	cursorHold   = 0x20
)

func (s *Session) planDeclare(st *prepared, stmt *pg.DeclareCursorStmt) (*plan, error) {
	if stmt.Options&cursorScroll != 0 {
		return nil, unsupported("DECLARE SCROLL CURSOR", "Cursors only move forward. Leave out SCROLL.")
	}
	inner, err := s.planSelect(stmt.Query.GetSelectStmt(), st.params)
	if err != nil {
		return nil, err
	}
	hold := stmt.Options&cursorHold != 0
	run := func(ctx context.Context, p *portal) (_ outcome, err error) {
		if !hold && !s.txn.several {
			if err := s.needBlock("DECLARE CURSOR"); err != nil {
				return outcome{}, err
			}
		}
		cursor := &portal{
			statement: &prepared{text: st.text, shown: st.shown, node: &parse.Postgres{Tree: stmt.Query}, cursor: true},
			plan:      inner, bytes: p.bytes + len(st.text), started: true, hold: hold, used: time.Now(),
		}
		if stmt.Options&cursorBinary != 0 {
			cursor.formats = []int16{binaryFormat}
		}
		if err := s.keepPortal(stmt.Portalname, cursor); err != nil {
			return outcome{}, err
		}
		cursor.outcome, err = inner.run(ctx, p)
		return outcome{tag: "DECLARE CURSOR"}, err
	}
	return &plan{params: inner.params, reads: true, run: run}, nil
}

func (s *Session) planFetch(stmt *pg.FetchStmt) *plan {
	pl := &plan{volatile: true}
	if cursor := s.portals[stmt.Portalname]; cursor != nil && !stmt.Ismove {
		pl.fields, pl.formats = cursor.plan.fields, cursor.formats
	}
	pl.run = func(ctx context.Context, _ *portal) (outcome, error) {
		cursor, err := s.portal(stmt.Portalname, "cursor")
		if err != nil {
			return outcome{}, err
		}
		if cursor.plan.fields == nil || cursor.plan.volatile || cursor.plan.writes {
			return outcome{}, sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "portal %q cannot be run", stmt.Portalname).
				WithHint("FETCH and MOVE work on the portals of queries.")
		}
		if !cursor.started {
			if err := s.start(ctx, cursor); err != nil {
				return outcome{}, err
			}
		}
		cursor.used = time.Now()
		skip, take, err := span(stmt, cursor)
		if err != nil {
			return outcome{}, err
		}
		if _, err := (&fetch{cursor, skip}).discard(ctx); err != nil {
			return outcome{}, err
		}
		taken := &fetch{cursor, take}
		if !stmt.Ismove {
			return outcome{tag: "FETCH", counting: rowsSent, rows: taken}, nil
		}
		n, err := taken.discard(ctx)
		return affected("MOVE", n), err
	}
	return pl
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

func (s *Session) planClose(name string) *plan {
	if name == "" {
		return command("CLOSE CURSOR ALL", func(context.Context) error {
			s.dropPortals(func(*portal) bool { return true })
			return nil
		})
	}
	return command("CLOSE CURSOR", func(context.Context) error {
		_, err := s.portal(name, "cursor")
		s.dropPortal(name)
		return err
	})
}
