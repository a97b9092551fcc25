// Package cluster checks clusters of real processes from outside, on loopback.
// Nodes reach each other through proxies, which the tests cut.
package cluster

import (
	"context"
	"fmt"
	"net"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"tocsin/tests/server"
)

type node struct {
	*server.Server
	name string
	// address is its proxy's, and port its own.
	address, port string
	options       server.Options
	// cut holds back all that it and its peers send each other.
	cut atomic.Bool
}

type cluster struct {
	t     *testing.T
	nodes []*node
	// named has every node that ever had a proxy.
	named sync.Map
}

// steady is for tests that count on the leader to stay, however busy the machine.
const steady = "--raft-timeout=4s"

// plan prepares nodes a, b and c, whose options may be changed before start.
func plan(t *testing.T, flags ...string) *cluster {
	c := &cluster{t: t}
	for _, name := range []string{"a", "b", "c"} {
		c.add(name, flags...)
	}
	return c
}

var portsTried atomic.Int64

// freeAddress picks from below the ports that the system hands out, so that no
// other program is given it while its node is starting or down.
func freeAddress(t *testing.T) string {
	const first, ports = 20000, 12000
	for range 1000 {
		address := fmt.Sprint("127.0.0.1:", first+(int64(os.Getpid())*499+portsTried.Add(1))%ports)
		if listener, err := net.Listen("tcp", address); err == nil {
			must(t, listener.Close())
			return address
		}
	}
	t.Fatal("found no free port")
	return ""
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (c *cluster) add(name string, flags ...string) *node {
	proxy, err := net.Listen("tcp", "127.0.0.1:0")
	must(c.t, err)
	return c.addAt(proxy, name, flags...)
}

func (c *cluster) addAt(proxy net.Listener, name string, flags ...string) *node {
	c.t.Cleanup(func() { proxy.Close() })
	n := &node{name: name, address: proxy.Addr().String(), port: freeAddress(c.t)}
	n.options = server.Options{Dir: c.t.TempDir(), Listen: freeAddress(c.t), Flags: flags}
	c.nodes = append(c.nodes, n)
	c.named.Store(name, n)
	go func() {
		for {
			caller, err := proxy.Accept()
			if err != nil {
				return
			}
			go c.relay(caller, n)
		}
	}()
	return n
}

// callerName finds who calls, in the line that starts a connection without TLS.
var callerName = regexp.MustCompile(`"node":"(\w+)"`)

func (c *cluster) relay(caller net.Conn, to *node) {
	defer caller.Close()
	first := make([]byte, 4096)
	n, _ := caller.Read(first)
	from := to
	if name := callerName.FindSubmatch(first[:n]); name != nil {
		if known, ok := c.named.Load(string(name[1])); ok {
			from = known.(*node)
		}
	}
	callee, err := net.Dial("tcp", to.port)
	if err != nil {
		return
	}
	forward := func(dst, src net.Conn, data []byte) {
		defer dst.Close()
		buffer := make([]byte, 64<<10)
		for err := error(nil); err == nil; {
			for (from.cut.Load() || to.cut.Load()) && c.t.Context().Err() == nil {
				time.Sleep(10 * time.Millisecond)
			}
			if _, err = dst.Write(data); err == nil {
				var n int
				n, err = src.Read(buffer)
				data = buffer[:n]
			}
		}
	}
	go forward(caller, callee, nil)
	forward(callee, caller, first[:n])
}

func (c *cluster) flags(n *node) []string {
	var peers []string
	for _, peer := range c.nodes {
		peers = append(peers, peer.name+"="+peer.address)
	}
	return append([]string{"--node", n.name, "--peers", strings.Join(peers, ","), "--peer-listen", n.port}, n.options.Flags...)
}

// start starts the nodes that have never run, together, as each waits for the others.
func (c *cluster) start() *cluster {
	var started sync.WaitGroup
	for _, n := range c.nodes {
		if options := n.options; n.Server == nil {
			options.Flags = c.flags(n)
			started.Go(func() { n.Server = server.Start(c.t, options) })
		}
	}
	if started.Wait(); c.t.Failed() {
		c.t.FailNow()
	}
	return c
}

// url names every node, and asks for the one that takes writes.
func (c *cluster) url() string {
	var hosts []string
	for _, n := range c.nodes {
		hosts = append(hosts, n.Addr)
	}
	return strings.Replace(c.nodes[0].URL(), hosts[0], strings.Join(hosts, ","), 1) + "&target_session_attrs=read-write&connect_timeout=1"
}

func (c *cluster) await(what string, done func() bool) {
	c.t.Helper()
	for deadline := time.Now().Add(server.Patience); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			c.t.Fatal("waited in vain for ", what)
		}
	}
}

// leader waits for a node that takes writes and is not cut off.
func (c *cluster) leader() (leader *node) {
	c.t.Helper()
	c.await("a leader", func() bool {
		client, err := server.Dial(c.t.Context(), c.url())
		if err != nil {
			return false
		}
		defer client.Close(context.Background())
		leader = c.nodes[slices.IndexFunc(c.nodes, func(n *node) bool { return n.Addr == client.PgConn().Conn().RemoteAddr().String() })]
		return !leader.cut.Load()
	})
	return leader
}

func (c *cluster) writer() *server.Conn { return c.leader().Connect(c.t) }

func (c *cluster) others(n *node) []*node {
	return slices.DeleteFunc(slices.Clone(c.nodes), func(other *node) bool { return other == n })
}

// awaitVoters returns once every node is there and votes.
func (c *cluster) awaitVoters() {
	c.t.Helper()
	c.writer().Await("SELECT count(*) FROM tocsin.cluster WHERE role IN ('leader', 'follower')", fmt.Sprint(len(c.nodes)))
}

// agree returns the leader's answer to a query, once every node gives the same.
func (c *cluster) agree(sql string) []string {
	c.t.Helper()
	rows := c.writer().Rows(sql)
	for _, n := range c.nodes {
		conn := n.Connect(c.t)
		c.await("node "+n.name+" to agree on "+sql, func() bool {
			got, err := conn.Try(sql)
			return err == nil && slices.Equal(got, rows)
		})
	}
	return rows
}

func (c *cluster) signal(n *node, signal syscall.Signal) { must(c.t, syscall.Kill(n.Pid(), signal)) }

func (c *cluster) wipe(n *node) {
	n.Kill()
	must(c.t, os.RemoveAll(n.Dir))
}

func expectCode(t *testing.T, conn *server.Conn, sql, code, words string) {
	t.Helper()
	if e := conn.Refused(sql); e.Code != code || !strings.Contains(e.Message, words) {
		t.Errorf("%s\ngot %v, want %s with %q", sql, e, code, words)
	}
}
