package alarmmodel

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"tocsin/engine"
	"tocsin/engine/catalog"
	"tocsin/engine/clock"
	"tocsin/engine/jobs"
	"tocsin/engine/outbox"
	"tocsin/sqlfront"
	"tocsin/sqlfront/plan"
	"tocsin/sqlfront/query"
	"tocsin/storage/cluster"
	"tocsin/storage/sqlerr"
	"tocsin/tests/child"
	"tocsin/tests/server"
)

var start = time.Date(2024, 3, 4, 7, 58, 0, 0, time.UTC)

// plant is the product in this process: one server on a disk in memory, or three nodes.
type plant struct {
	t       *testing.T
	queries *query.Engine
	clock   *clock.Manual
	disk    *vfs.MemFS
	options []engine.Options
	nodes   []*engine.DB
	// db is the node that takes writes, and boxes has its sinks' outboxes.
	db    *engine.DB
	boxes map[string]*outbox.Outbox
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newPlant(t *testing.T, queries *query.Engine, nodes int) *plant {
	p := &plant{t: t, queries: queries, clock: clock.NewManual(start), nodes: make([]*engine.DB, nodes)}
	peers := map[string]string{}
	for i := range nodes {
		options := engine.Options{Dir: "data", Clock: p.clock}
		if nodes > 1 {
			port, err := child.FreePort()
			must(t, err)
			name := fmt.Sprint("n", i)
			peers[name] = fmt.Sprint("127.0.0.1:", port)
			options.Dir, options.Cluster = t.TempDir(), &cluster.Config{Name: name, Listen: peers[name], Peers: peers, Group: 2, Timeout: 2 * time.Second}
		} else {
			p.disk = vfs.NewCrashableMem()
		}
		p.options = append(p.options, options)
	}
	opened := make(chan error)
	for i := range nodes {
		go func() { opened <- p.open(i) }()
	}
	for range nodes {
		must(t, <-opened)
	}
	t.Cleanup(func() {
		for _, db := range p.nodes {
			_ = db.Close()
		}
	})
	p.findLeader()
	return p
}

// idle leaves the sinks' work to the test.
type idle struct{}

func (idle) Check(*catalog.Job) error { return nil }

func (idle) Run(ctx context.Context, _ *jobs.Run) error {
	<-ctx.Done()
	return nil
}

func (p *plant) open(i int) (err error) {
	if p.disk != nil {
		p.options[i].FS = p.disk
	}
	if p.nodes[i], err = engine.Open(p.options[i]); err == nil {
		p.nodes[i].Jobs.Start(map[catalog.JobKind]jobs.Runner{catalog.Sink: idle{}})
	}
	return err
}

func (p *plant) findLeader() {
	for deadline := time.Now().Add(server.Patience); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		for _, db := range p.nodes {
			if db != nil && !db.Standby() {
				p.db, p.boxes = db, map[string]*outbox.Outbox{}
				return
			}
		}
	}
	p.t.Fatal("no node leads")
}

// fail crashes the one server, or stops the leader, and lets some time pass before writes are taken again.
func (p *plant) fail(down time.Duration) {
	if p.disk != nil {
		p.disk = p.disk.CrashClone(vfs.CrashCloneCfg{})
	}
	for i, db := range p.nodes {
		if db == p.db {
			must(p.t, db.Close())
			p.clock.Advance(down)
			must(p.t, p.open(i))
		}
	}
	p.findLeader()
}

func (p *plant) box(sink string) *outbox.Outbox {
	if p.boxes[sink] == nil {
		box, err := p.db.Alarms.Outbox(p.db.Catalog().Jobs[sink], 0)
		must(p.t, err)
		p.boxes[sink] = box
	}
	return p.boxes[sink]
}

// result is a statement's rows and tag.
type result struct {
	rows []string
	tag  string
}

func (*result) RowDescription([]plan.Field) error { return nil }
func (*result) Notice(sqlerr.Notice)              {}

func (r *result) CommandComplete(tag string) error {
	r.tag = tag
	return nil
}

func (r *result) DataRow(cells [][]byte) error {
	var texts []string
	for _, cell := range cells {
		texts = append(texts, string(cell))
	}
	r.rows = append(r.rows, strings.Join(texts, "|"))
	return nil
}

func (p *plant) run(sql string) (r result, err error) {
	session, err := sqlfront.New(p.db, p.queries, slog.New(slog.DiscardHandler)).Open("test", nil, &r)
	if err != nil {
		return r, err
	}
	defer session.Close()
	err = session.Run(p.t.Context(), sql, nil)
	return r, err
}
