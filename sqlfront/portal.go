package sqlfront

import (
	"context"
	"slices"
	"strconv"
	"time"

	"tocsin/sqlfront/plan"
	"tocsin/storage/sqlerr"
)

// What one session may keep in named portals and cursors. Each open one holds a
// snapshot and a running query.
const (
	maxPortals     = 100
	maxPortalBytes = 256 << 20
)

// portal is a statement with its arguments, and how far it has run. A cursor
// is a portal that DECLARE made.
type portal struct {
	statement *prepared
	plan      *plan.Plan
	plan.Call

	started bool
	outcome plan.Outcome
	// position counts the rows read; ended is set once a read has found none.
	position int64
	ended    bool
	used     time.Time

	// hold keeps a cursor past a commit; outlived is set once it has seen one.
	hold, outlived bool
	// savepoints is how many were in force when the portal was made.
	savepoints int
}

func formatOf(formats []int16, i int) int16 {
	if len(formats) == 0 {
		return plan.TextFormat
	}
	return formats[min(i, len(formats)-1)]
}

func (p *portal) describe() []plan.Field {
	if !slices.Contains(p.Formats, plan.BinaryFormat) {
		return p.plan.Fields
	}
	fields := slices.Clone(p.plan.Fields)
	for i := range fields {
		fields[i].Format = formatOf(p.Formats, i)
	}
	return fields
}

func (p *portal) tag(sent int64) string {
	n := p.outcome.Count
	switch {
	case p.outcome.Counting == plan.NoCount:
		return p.outcome.Tag
	case p.outcome.Counting == plan.RowsSent:
		n = sent
	case n == 1 && p.outcome.Tag == plan.InsertTag:
		return plan.InsertTag + " 1"
	}
	return p.outcome.Tag + " " + strconv.FormatInt(n, 10)
}

// next reads a row, or nil at the end, where it frees the query.
func (p *portal) next(ctx context.Context, formats []int16) ([][]byte, error) {
	if p.outcome.Rows == nil {
		return nil, nil
	}
	row, err := p.outcome.Rows.Next(ctx, formats)
	switch {
	case err != nil:
		return nil, err
	case row == nil:
		p.ended = true
		p.close()
	default:
		p.position++
	}
	return row, nil
}

func (p *portal) close() {
	if p.outcome.Rows != nil {
		p.outcome.Rows.Close()
		p.outcome.Rows = nil
	}
}

// start runs a portal's statement, up to its first row.
func (s *Session) start(ctx context.Context, p *portal) (err error) {
	if err := ctx.Err(); err != nil {
		return err
	}
	// A portal can be older than a change to its tables.
	if p.plan != p.statement.plan || s.stale(p.statement) {
		if err := s.check(p.statement); err != nil {
			return err
		}
		p.plan = p.statement.plan
	}
	if err := s.permit(p.plan); err != nil {
		return err
	}
	if p.plan.Reads || p.plan.Writes {
		s.txn.startReading()
	}
	s.txn.statements++
	p.started = true
	if p.outcome, err = p.plan.Run(ctx, &p.Call); err != nil {
		return err
	}
	return s.awaitLocks(ctx)
}

// sendRows sends a portal's rows, but no more than limit if that is above zero.
func (s *Session) sendRows(ctx context.Context, p *portal, limit int64) (n int64, suspended bool, err error) {
	if p.outcome.AfterCommit != nil {
		return 0, false, plan.ErrOffsetsUnknown()
	}
	for ; limit <= 0 || n < limit; n++ {
		row, err := p.next(ctx, p.Formats)
		if err == nil {
			err = s.awaitLocks(ctx)
		}
		if err != nil || row == nil {
			return n, false, err
		}
		if err := s.client.DataRow(row); err != nil {
			return n, false, err
		}
	}
	p.used = time.Now()
	return n, true, nil
}

// portal finds a portal, which the error calls what.
func (s *Session) portal(name, what string) (*portal, error) {
	if p := s.portals[name]; p != nil {
		return p, nil
	}
	return nil, sqlerr.New(sqlerr.InvalidCursorName, "%s %q does not exist", what, name).
		WithHint("A %s ends with its transaction unless it is WITH HOLD, and after %s without use.", what, s.front.IdleLimit)
}

func (s *Session) keepPortal(name string, p *portal) error {
	if name == "" {
		s.dropPortal("")
	} else if err := s.roomForPortal(name, p.Bytes); err != nil {
		return err
	}
	p.savepoints = len(s.txn.savepoints)
	s.portals[name] = p
	return nil
}

func (s *Session) roomForPortal(name string, bytes int) error {
	if s.portals[name] != nil {
		return sqlerr.New(sqlerr.DuplicateCursor, "cursor %q already exists", name).WithHint("Close it, or use another name.")
	}
	// Some drivers name every portal and leave them to the end of the
	// transaction. Those that have run to their end make room.
	if len(s.portals) >= maxPortals {
		s.dropPortals(func(p *portal) bool { return p.started && p.outcome.Rows == nil && !p.statement.cursor })
	}
	named := 0
	for name, p := range s.portals {
		if name != "" {
			named, bytes = named+1, bytes+p.Bytes
		}
	}
	if named >= maxPortals || bytes > maxPortalBytes {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "a session can have at most %d open cursors, with %d MiB of arguments",
			maxPortals, maxPortalBytes>>20).WithHint("Close the ones that are no longer needed.")
	}
	return nil
}

func (s *Session) dropPortal(name string) {
	if p := s.portals[name]; p != nil {
		p.close()
		delete(s.portals, name)
	}
}

// dropPortals closes the portals that match. The one that is held keeps its
// rows, which are in memory and still to be sent.
func (s *Session) dropPortals(match func(*portal) bool) {
	for name, p := range s.portals {
		if !match(p) {
			continue
		}
		if p != s.held {
			p.close()
		}
		delete(s.portals, name)
	}
}
