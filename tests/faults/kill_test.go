package faults

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"tocsin/tests/model"
	"tocsin/tests/server"
)

var morning = model.At("2024-03-04 08:00:00")

// plant has each kind of metric, and alerts whose states last over many statements.
func plant() *model.Definition {
	return &model.Definition{
		Kind: model.Anomaly, Name: "plant", Source: "sensor", Output: "alerts", Time: "ts", Keys: []string{"device"},
		Columns: []model.Column{
			{Name: "device", Type: model.Int}, {Name: "ts", Type: model.Seconds}, {Name: "temperature", Type: model.Real},
			{Name: "writer", Type: model.Int}, {Name: "turn", Type: model.Int},
		},
		Window: 6 * model.Second, Step: 3 * model.Second, Changes: true,
		Metrics: []model.Metric{
			{Expr: model.Parse("sum(temperature > 40) > 2"), For: 3 * model.Second},
			{Expr: model.Parse("temperature > max(temperature) + 8")},
			{Expr: model.Parse("deltas(temperature) < -25"), Until: model.Parse("temperature > 30")},
		},
	}
}

// A writer sends numbered turns, each of which commits whole or not at all, and
// whose rows follow from the two numbers.
type writer struct {
	id, size, devices int
	send              func(c *server.Client, rows []model.Row) error
	// tried counts the turns, and acknowledged lists those that were answered.
	tried        int
	acknowledged []int
}

func (w *writer) rows(turn int) []model.Row {
	random := rand.New(rand.NewPCG(uint64(w.id), uint64(turn)))
	rows := make([]model.Row, w.size)
	for i := range rows {
		n := int64(turn*w.size + i)
		device, second := int64(w.id)*10_000+n%int64(w.devices), n/int64(w.devices)
		rows[i] = model.Row{device, morning + second*model.Second, 15 + float64(random.IntN(120))/4, int64(w.id), int64(turn)}
	}
	return rows
}

func textOf(def *model.Definition, row model.Row, separator string) string {
	fields := make([]string, len(row))
	for i, v := range row {
		fields[i] = def.Columns[i].Type.Format(v)
	}
	return strings.Join(fields, separator)
}

func execute(c *server.Client, statements ...string) error {
	ctx, cancel := context.WithTimeout(context.Background(), server.Patience)
	defer cancel()
	for _, sql := range statements {
		if _, err := c.Text(ctx, sql); err != nil {
			return err
		}
	}
	return nil
}

const transactor = 3

func writers(def *model.Definition) []*writer {
	insert := func(c *server.Client, rows []model.Row) error { return execute(c, def.InsertSQL(rows)) }
	return []*writer{
		{id: 0, size: 1, devices: 2, send: insert},
		{id: 1, size: 1, devices: 3, send: insert},
		{id: 2, size: 25, devices: 40, send: insert},
		{id: transactor, size: 12, devices: 10, send: func(c *server.Client, rows []model.Row) error {
			return execute(c, "BEGIN", def.InsertSQL(rows[:5]), "SAVEPOINT s", def.InsertSQL(rows), "ROLLBACK TO s",
				fmt.Sprintf("INSERT INTO ledger VALUES (%d)", rows[0][4]), def.InsertSQL(rows[5:]), "COMMIT")
		}},
		// More rows than the server keeps in memory, so that some are on disk before the commit.
		{id: 4, size: 40_000, devices: 5000, send: func(c *server.Client, rows []model.Row) error {
			return copyIn(c, def.Source, &lines{count: len(rows), line: func(b []byte, n int) []byte {
				return append(b, textOf(def, rows[n], ",")...)
			}})
		}},
	}
}

// write goes on until the server dies, or for so many turns.
func (w *writer) write(t *testing.T, c *server.Client, turns int, acknowledged chan<- int) {
	for range turns {
		turn := w.tried
		w.tried++
		if err := w.send(c, w.rows(turn)); err != nil {
			if _, refused := errors.AsType[*pgconn.PgError](err); refused {
				t.Errorf("writer %d: %v", w.id, err)
			}
			return
		}
		w.acknowledged = append(w.acknowledged, turn)
		select {
		case acknowledged <- w.id:
		default:
		}
	}
}

func TestFiftyKillsLoseNothing(t *testing.T) {
	for seed := range uint64(5) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { survive(t, rand.New(rand.NewPCG(seed, 0)), 10) })
	}
}

func survive(t *testing.T, random *rand.Rand, kills int) {
	def := plant()
	s := server.Start(t, server.Options{})
	conn := s.Connect(t)
	conn.Exec(def.TableSQL() + ";" + def.SQL() + "; CREATE TABLE ledger (turn int PRIMARY KEY)")
	all := writers(def)
	// Kills fall anywhere in the time that a large COPY takes on this machine, or soon after.
	started := time.Now()
	all[4].write(t, conn.Client, 1, nil)
	span := time.Since(started) * 3
	for range kills {
		var running sync.WaitGroup
		acknowledged := make(chan int, 1)
		for _, w := range all {
			c := s.Connect(t).Client
			running.Go(func() { w.write(t, c, max(1, 10_000/w.size), acknowledged) })
		}
		select {
		case <-acknowledged:
		case <-time.After(server.Patience):
			t.Error("no write was acknowledged")
		}
		time.Sleep(time.Duration(random.Int64N(int64(span))))
		s.Kill()
		running.Wait()
		must(t, s.Restart())
	}
	// One more turn each shows the state that the last recovery left.
	conn = s.Connect(t)
	for _, w := range all {
		w.write(t, conn.Client, 1, nil)
	}
	rows := audit(t, conn, def, all)
	conn.Expect("SELECT turn FROM ledger ORDER BY turn", conn.Rows(fmt.Sprintf("SELECT DISTINCT turn FROM sensor WHERE writer = %d ORDER BY turn", transactor))...)
	alerts, sure := model.Run(def, rows)
	if !sure || len(alerts) == 0 {
		t.Fatalf("the model has %d alerts, and sure is %v", len(alerts), sure)
	}
	conn.Expect(def.AlertsSQL(), def.Lines(alerts)...)
	conn.Expect("SELECT rows_in, rows_late, rows_out FROM tocsin.engines", fmt.Sprintf("%d|0|%d", len(rows), len(alerts)))
	t.Logf("%d rows and %d alerts", len(rows), len(alerts))
}

// audit checks that the stream is a run of whole turns, in which each that was
// acknowledged comes once, and returns their rows.
func audit(t *testing.T, conn *server.Conn, def *model.Definition, all []*writer) (rows []model.Row) {
	found := make([][]int, len(all))
	for stored := conn.Rows("SELECT _offset, * FROM sensor"); len(rows) < len(stored); {
		var id, turn int
		if _, err := fmt.Sscan(strings.Join(strings.Split(stored[len(rows)], "|")[4:], " "), &id, &turn); err != nil {
			t.Fatal(err)
		}
		if n := len(found[id]); turn >= all[id].tried || n > 0 && turn <= found[id][n-1] {
			t.Fatalf("turn %d of writer %d is repeated, out of order or was never sent", turn, id)
		}
		found[id] = append(found[id], turn)
		for _, row := range all[id].rows(turn) {
			if want := fmt.Sprint(len(rows), "|", textOf(def, row, "|")); len(rows) == len(stored) || stored[len(rows)] != want {
				t.Fatalf("turn %d of writer %d lacks the row %s", turn, id, want)
			}
			rows = append(rows, row)
		}
	}
	for _, w := range all {
		for _, turn := range w.acknowledged {
			if _, there := slices.BinarySearch(found[w.id], turn); !there {
				t.Errorf("turn %d of writer %d was acknowledged, and is lost", turn, w.id)
			}
		}
		if len(w.acknowledged) == 0 {
			t.Errorf("writer %d wrote nothing", w.id)
		}
	}
	return rows
}
