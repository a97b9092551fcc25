package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"tocsin/tests/child"
	"tocsin/tests/server"
)

func (b *bench) clusterCopy() ([]result, error) {
	rows := b.standardRows(fleetRows)
	data, want := standard.csv(rows), newPlainLoop(standard).apply(rows)
	load := func(d *database) (float64, error) {
		took, err := seconds(func() error { return d.copy("csv", data) })
		return float64(len(rows)) / took, cmp.Or(err, d.check(len(rows), want))
	}
	r := result{
		measure: "CSV `COPY` into three nodes on this machine, " + count(len(rows)) + " rows",
		unit:    "rows/s", against: "one server", target: target{least: 0.25},
	}
	return r.sampled(b.runs, func() (float64, error) { return b.onCluster(load) }, using(b.tocsinWith(standard), load))
}

// onCluster gives a trial to the leader of three new nodes.
func (b *bench) onCluster(t trial) (float64, error) {
	dir, err := os.MkdirTemp("", "tocsin-bench-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(dir)
	names := []string{"a", "b", "c"}
	var peers []string
	for _, name := range names {
		port, err := child.FreePort()
		if err != nil {
			return 0, err
		}
		peers = append(peers, fmt.Sprintf("%s=127.0.0.1:%d", name, port))
	}
	nodes, failures := make([]*server.Server, len(names)), make([]error, len(names))
	var started sync.WaitGroup
	for i, name := range names {
		started.Go(func() {
			nodes[i], failures[i] = server.Launch(server.Options{
				Dir: filepath.Join(dir, name), Flags: []string{"--node", name, "--peers", strings.Join(peers, ",")},
			})
		})
	}
	started.Wait()
	for _, node := range nodes {
		if node != nil {
			defer node.Kill()
		}
	}
	if err := errors.Join(failures...); err != nil {
		return 0, err
	}
	leader, err := b.findLeader(nodes)
	if err != nil {
		return 0, err
	}
	return using(func() (*database, error) {
		return (&database{bench: b, url: leader.URL(), tocsin: leader}).prepare(standard.tableSQL(), standard.engineSQL())
	}, t)()
}

func (b *bench) findLeader(nodes []*server.Server) (*server.Server, error) {
	for deadline := time.Now().Add(server.Patience); time.Now().Before(deadline) && b.ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
		for _, node := range nodes {
			if client, err := server.Dial(b.ctx, node.URL()+"&target_session_attrs=read-write"); err == nil {
				return node, client.Close(b.ctx)
			}
		}
	}
	return nil, errors.New("the cluster has no leader")
}
