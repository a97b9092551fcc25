package cluster

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
)

// A connection starts with a line from the caller, which says what it is for.
type hello struct {
	Format  int    `json:"format"`
	Group   int64  `json:"group"`
	Node    string `json:"node"`
	Clients string `json:"clients"`
	Purpose string `json:"purpose"`
	// Address is the caller's own, as its Peers have it.
	Address string `json:"address"`
	Web     string `json:"web,omitempty"`
}

// The purposes of a connection. All but the first are answered with a status.
const (
	forRaft   = "raft"
	forStatus = "status"
	forJoin   = "join"
)

// askTimeout is how long a node may take to give its status.
const askTimeout = time.Second

// network is a node's port, which implements raft.StreamLayer, and its way to its peers'.
type network struct {
	config   Config
	listener net.Listener
	answer   func(hello) status
	warn     func(message string, args ...any)
	// open is set once Raft may hear from other nodes.
	open    atomic.Bool
	callers chan net.Conn
	// hellos has the last hello of each node that has called.
	hellos sync.Map

	// ended closes every connection.
	ended  context.Context
	hangUp context.CancelFunc
}

func listen(config Config, answer func(hello) status, warn func(string, ...any)) (*network, error) {
	listener, err := net.Listen("tcp", config.Listen)
	if err != nil {
		return nil, fmt.Errorf("cannot listen for the other nodes: %w", err)
	}
	if config.TLS != nil {
		config.TLS = config.TLS.Clone()
		config.TLS.MinVersion, config.TLS.ClientAuth, config.TLS.ClientCAs = tls.VersionTLS13, tls.RequireAndVerifyClientCert, config.TLS.RootCAs
		listener = tls.NewListener(listener, config.TLS)
	}
	w := &network{config: config, listener: listener, answer: answer, warn: warn, callers: make(chan net.Conn)}
	w.ended, w.hangUp = context.WithCancel(context.Background())
	go func() {
		for w.ended.Err() == nil {
			if conn, err := listener.Accept(); err == nil {
				go w.greet(w.track(conn))
			} else {
				pause(w.ended, pollInterval)
			}
		}
	}()
	return w, nil
}

// link is a connection that ends with its network.
type link struct {
	net.Conn
	in     *bufio.Reader
	forget func() bool
}

func (w *network) track(conn net.Conn) *link {
	return &link{conn, bufio.NewReader(conn), context.AfterFunc(w.ended, func() { _ = conn.Close() })}
}

func (l *link) Read(b []byte) (int, error) { return l.in.Read(b) }

func (l *link) Close() error {
	l.forget()
	return l.Conn.Close()
}

func (w *network) greet(l *link) {
	_ = l.SetDeadline(time.Now().Add(rpcTimeout))
	var h hello
	line, err := l.in.ReadSlice('\n')
	if err == nil {
		err = json.Unmarshal(line, &h)
	}
	switch {
	case err != nil:
		w.warn("refused a call to the port for nodes", "from", l.RemoteAddr(), "error", err)
	case h.Format != formatVersion || h.Group != w.config.Group:
		refusal := fmt.Sprintf("node %s is of Raft group %d and format %d, but node %s of group %d and format %d",
			w.config.Name, w.config.Group, formatVersion, h.Node, h.Group, h.Format)
		if w.warn("refused a call from a stranger", "error", refusal); h.Purpose != forRaft {
			_ = json.NewEncoder(l).Encode(status{Refusal: refusal})
		}
	case h.Purpose != forRaft:
		_ = json.NewEncoder(l).Encode(w.answer(h))
	case w.open.Load():
		w.hellos.Store(h.Node, h)
		_ = l.SetDeadline(time.Time{})
		select {
		case w.callers <- l:
			return
		case <-w.ended.Done():
		}
	}
	_ = l.Close()
}

func (w *network) dial(address, purpose string, timeout time.Duration) (*link, error) {
	if err := w.config.checkAddress(address); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(w.ended, timeout)
	defer cancel()
	dial := new(net.Dialer).DialContext
	if w.config.TLS != nil {
		dial = (&tls.Dialer{Config: w.config.TLS}).DialContext
	}
	conn, err := dial(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	l, c := w.track(conn), w.config
	deadline, _ := ctx.Deadline()
	_ = l.SetDeadline(deadline)
	if err := json.NewEncoder(l).Encode(hello{formatVersion, c.Group, c.Name, c.reachable(c.Clients), purpose, c.Peers[c.Name], c.reachable(c.Web)}); err != nil {
		_ = l.Close()
		return nil, err
	}
	return l, nil
}

// ask returns the answer of the named node. If there is none, Refusal says why.
func (w *network) ask(name, address, purpose string, timeout time.Duration) (s status) {
	l, err := w.dial(address, purpose, timeout)
	if err == nil {
		defer l.Close()
		err = json.NewDecoder(io.LimitReader(l, 1<<20)).Decode(&s)
	}
	if err != nil {
		return status{Refusal: err.Error()}
	} else if s.Refusal == "" && s.Node != name {
		return status{Refusal: fmt.Sprintf("the node at %s is %s", address, s.Node)}
	}
	return s
}

func (w *network) Dial(address raft.ServerAddress, timeout time.Duration) (net.Conn, error) {
	l, err := w.dial(string(address), forRaft, timeout)
	if err != nil {
		return nil, err
	}
	return l, nil
}

func (w *network) Accept() (net.Conn, error) {
	select {
	case conn := <-w.callers:
		return conn, nil
	case <-w.ended.Done():
		return nil, net.ErrClosed
	}
}

// Close may be called twice, since Raft calls it too.
func (w *network) Close() error {
	w.hangUp()
	_ = w.listener.Close()
	return nil
}

// Addr is where the other nodes call this one.
func (w *network) Addr() net.Addr { return advertised(w.config.Peers[w.config.Name]) }

type advertised string

func (advertised) Network() string  { return "tcp" }
func (a advertised) String() string { return string(a) }
