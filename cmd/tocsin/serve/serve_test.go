package serve

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	"go.uber.org/goleak"

	"tocsin/engine"
	"tocsin/server/pgwire"
	"tocsin/sqlfront"
	"tocsin/tests/child"
	"tocsin/tests/server"
)

func TestOnlyLoopbackNeedsNoPassword(t *testing.T) {
	for host, loopback := range map[string]bool{"127.0.0.1": true, "127.8.8.8": true, "::1": true, "": false, "0.0.0.0": false, "::": false, "192.0.2.1": false} {
		address := &net.TCPAddr{IP: net.ParseIP(host), Port: 5544}
		if refused := errors.Is(checkExposure(address, false, false), ErrOpenToNetwork); refused == loopback {
			t.Errorf("%s: refused is %v", address, refused)
		}
		if err := errors.Join(checkExposure(address, true, false), checkExposure(address, false, true)); err != nil {
			t.Error(err)
		}
	}
}

func start(t *testing.T) *Server {
	s, err := Start(Config{Log: slog.New(slog.DiscardHandler), Engine: engine.Options{Dir: t.TempDir()}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func TestCloseLeavesNoGoroutine(t *testing.T) {
	before := goleak.IgnoreCurrent()
	t.Cleanup(func() { goleak.VerifyNone(t, before) }) // after the client has closed too
	s := start(t)
	server.Connect(t, "postgres://tocsin@"+s.Addr()).Exec("CREATE TABLE t (n int); LISTEN t; DECLARE c CURSOR WITH HOLD FOR SELECT * FROM t")
	if err := s.Close(); err != nil {
		t.Error(err)
	}
}

// altered is a loopback listener whose connections are wrapped.
type altered struct {
	net.Listener
	wrap func(net.Conn) net.Conn
}

func (l altered) Accept() (net.Conn, error) {
	socket, err := l.Listener.Accept()
	return l.wrap(socket), err
}

// serveAltered returns the URL of a second way into s, on which no query can run.
func serveAltered(t *testing.T, s *Server, options pgwire.Options, wrap func(net.Conn) net.Conn) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	front := sqlfront.New(s.DB(), nil, slog.Default())
	front.IdleLimit = time.Second
	t.Cleanup(pgwire.Serve(altered{listener, wrap}, front, options).Close)
	return fmt.Sprintf("postgres://tocsin@%s?sslmode=disable", listener.Addr())
}

// distant claims to come from another machine.
type distant struct{ net.Conn }

func (distant) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.ParseIP("192.0.2.1")} }

func TestOtherMachinesAreNotTrusted(t *testing.T) {
	s := start(t)
	wrap := func(c net.Conn) net.Conn { return distant{c} }
	_, err := server.Dial(t.Context(), serveAltered(t, s, pgwire.Options{}, wrap))
	if e, ok := errors.AsType[*pgconn.PgError](err); !ok || e.Code != "28000" {
		t.Errorf("got %v", err)
	}
	server.Connect(t, serveAltered(t, s, pgwire.Options{TrustNetwork: true}, wrap)).Expect("SHOW TimeZone", "UTC")
}

// brittle panics when it reads the word.
type brittle struct{ net.Conn }

func (c brittle) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if strings.Contains(string(p[:n]), "shatter") {
		panic("shattered")
	}
	return n, err
}

func TestAPanicEndsOnlyItsConnection(t *testing.T) {
	var log child.Output
	options := pgwire.Options{MaxConnections: 2, Log: slog.New(slog.NewTextHandler(&log, nil))}
	url := serveAltered(t, start(t), options, func(c net.Conn) net.Conn { return brittle{c} })
	victim, bystander := server.Connect(t, url), server.Connect(t, url)
	if e := victim.Refused("shatter"); e.Code != "XX000" || e.Severity != "FATAL" || !strings.Contains(log.String(), "shattered") {
		t.Errorf("got %v, and the log %s", e, log.String())
	}
	bystander.Expect("SHOW TimeZone", "UTC")
	server.Connect(t, url).Expect("SHOW TimeZone", "UTC") // in the victim's place
}

func TestAClientThatStopsReadingIsDropped(t *testing.T) {
	var log child.Output
	url := serveAltered(t, start(t), pgwire.Options{Log: slog.New(slog.NewTextHandler(&log, nil))}, func(c net.Conn) net.Conn { return c })
	c := server.Connect(t, url)
	c.Exec("CREATE TABLE notes (s text)")
	c.Copy("COPY notes FROM STDIN", strings.NewReader(strings.Repeat(strings.Repeat("x", 1023)+"\n", 64<<10)))

	deaf := server.Connect(t, url).PgConn()
	deaf.Frontend().Send(&pgproto3.Query{String: "COPY (SUBSCRIBE notes FROM 0) TO STDOUT"})
	if err := deaf.Frontend().Flush(); err != nil {
		t.Fatal(err)
	}
	for deadline := time.Now().Add(server.Patience); !strings.Contains(log.String(), "does not read"); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the client was not dropped")
		}
	}
	_ = deaf.Conn().SetDeadline(time.Now().Add(server.Patience))
	if _, err := io.Copy(io.Discard, deaf.Conn()); err != nil {
		t.Errorf("the connection did not end: %v", err)
	}
	c.Expect("SHOW TimeZone", "UTC") // merely idle
}
