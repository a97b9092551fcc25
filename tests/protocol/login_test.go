package protocol

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/binary"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"tocsin/tests/server"
)

func TestStartup(t *testing.T) {
	s := server.Start(t, server.Options{})

	t.Run("settings are taken and reported", func(t *testing.T) {
		w := dial(t, s.Addr)
		w.send(startup("anyone", "application_name", "mill", "options", `-c TimeZone=Asia/Tokyo --statement-timeout=1h`))
		got := w.until("ReadyForQuery", 1)
		for _, want := range []string{
			"application_name=mill", "TimeZone=Asia/Tokyo", "client_encoding=UTF8", "server_encoding=UTF8", "DateStyle=ISO, MDY",
			"integer_datetimes=on", "standard_conforming_strings=on", "IntervalStyle=postgres", "in_hot_standby=off",
		} {
			if !slices.Contains(got, "ParameterStatus "+want) {
				t.Errorf("no %s in %q", want, got)
			}
		}
		if got[0] != "AuthenticationOk" || w.key.ProcessID == 0 {
			t.Fatalf("login gave %q", got)
		}
		w.send(&pgproto3.Query{String: "SELECT current_setting('statement_timeout') AS t, pg_backend_pid() AS p, current_database() AS d"})
		w.expect("RowDescription t:25 p:23 d:19", fmt.Sprintf("DataRow 1h|%d|tocsin", w.key.ProcessID))
	})

	t.Run("encryption is declined", func(t *testing.T) {
		w := dial(t, s.Addr)
		for _, request := range []pgproto3.FrontendMessage{&pgproto3.GSSEncRequest{}, &pgproto3.SSLRequest{}} {
			w.send(request)
			answer := make([]byte, 1)
			if _, err := io.ReadFull(w, answer); err != nil || answer[0] != 'N' {
				t.Fatalf("%T got %q, %v", request, answer, err)
			}
		}
		w.send(startup("anyone"))
		w.until("ReadyForQuery", 1)
		w.works()
	})

	t.Run("a newer protocol falls back to 3.0", func(t *testing.T) {
		w := dial(t, s.Addr)
		message := startup("anyone", "_pq_.compression", "on")
		message.ProtocolVersion = 3<<16 | 7
		w.send(message)
		w.expect("NegotiateProtocolVersion 196608 [_pq_.compression]", "AuthenticationOk")
		w.until("ReadyForQuery", 1)
		w.works()
	})

	older := startup("anyone")
	older.ProtocolVersion = 4 << 16
	for name, c := range map[string]struct {
		message *pgproto3.StartupMessage
		code    string
	}{
		"protocol 4":      {older, "0A000"},
		"no user":         {startup(""), "28000"},
		"unknown setting": {startup("anyone", "no_such_setting", "1"), "42704"},
		"not UTF-8":       {startup("any\xffone"), "22021"},
	} {
		t.Run(name, func(t *testing.T) {
			w := dial(t, s.Addr)
			w.send(c.message)
			if got := w.until(closed, 1); len(got) < 2 || got[len(got)-2] != "ErrorResponse FATAL "+c.code {
				t.Errorf("got %q, want %s", got, c.code)
			}
		})
	}
}

func TestLoginTimesOut(t *testing.T) {
	s := server.Start(t, server.Options{Env: []string{"TOCSIN_LOGIN_TIMEOUT=1s"}})
	prompt := login(t, s.Addr)
	slow := dial(t, s.Addr)
	slow.raw(binary.BigEndian.AppendUint32(nil, 100))
	slow.expect(closed)
	prompt.works() // though it is older than the time-out
}

// certificate writes a self-signed certificate for 127.0.0.1.
func certificate(t *testing.T) (certFile, keyFile string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	template := &x509.Certificate{
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, IsCA: true, BasicConstraintsValid: true,
	}
	template.Subject.CommonName = "127.0.0.1"
	cert, err1 := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	private, err2 := x509.MarshalPKCS8PrivateKey(key)
	certFile, keyFile = filepath.Join(t.TempDir(), "cert.pem"), filepath.Join(t.TempDir(), "key.pem")
	if err := errors.Join(err1, err2,
		os.WriteFile(certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), 0o600),
		os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}), 0o600),
	); err != nil {
		t.Fatal(err)
	}
	return certFile, keyFile
}

func TestPasswordsAndTLS(t *testing.T) {
	const adminPassword, readerPassword, wrongPassword = "admin-Geheim-1", "Leser-schlüssel", "wrong-guess-3"
	cert, key := certificate(t)
	s := server.Start(t, server.Options{Env: []string{"TOCSIN_PASSWORD=" + adminPassword}, Flags: []string{"--tls-cert", cert, "--tls-key", key}})
	admin := s.Connect(t)
	admin.Exec("CREATE USER grafana PASSWORD '" + readerPassword + "' IN ROLE reader; CREATE TABLE readings (n int)")
	to := func(user, password, more string) string {
		return fmt.Sprintf("host=127.0.0.1 port=%d user=%s password=%s sslrootcert=%s %s", s.Port(), user, password, cert, more)
	}

	t.Run("psql checks the certificate and binds the login to it", func(t *testing.T) {
		got := server.Psql(t, to("grafana", readerPassword, "sslmode=verify-full channel_binding=require"), "SELECT current_user;\n\\set QUIET off\n\\conninfo", "-At")
		if got.Err != nil || !strings.HasPrefix(got.Stdout, "grafana\n") || !strings.Contains(got.Stdout, "TLSv1.3") {
			t.Errorf("%+v", got)
		}
	})

	t.Run("rows and cancel requests travel over TLS", func(t *testing.T) {
		c := server.Connect(t, to("tocsin", adminPassword, "sslmode=verify-full"))
		c.Copy("COPY readings FROM STDIN", strings.NewReader(strings.Repeat("7\n", 200_000)))
		if rows := c.Rows("SELECT n FROM readings"); len(rows) != 200_000 || rows[199_999] != "7" {
			t.Errorf("got %d rows", len(rows))
		}
		done := make(chan error, 1)
		go func() { _, err := c.Try("SELECT pg_sleep(100)"); done <- err }()
		eventually(t, "the statement is cancelled", func() bool { return c.PgConn().CancelRequest(t.Context()) == nil && len(done) > 0 })
		if e, ok := errors.AsType[*pgconn.PgError](<-done); !ok || e.Code != "57014" {
			t.Errorf("got %v", e)
		}
	})

	t.Run("a wrong password and an unknown user fail alike", func(t *testing.T) {
		for _, user := range []string{"grafana", "nobody1"} {
			_, err := server.Dial(t.Context(), to(user, wrongPassword, "sslmode=disable"))
			e, ok := errors.AsType[*pgconn.PgError](err)
			want := pgconn.PgError{Severity: "FATAL", SeverityUnlocalized: "FATAL", Code: "28P01", Message: `password authentication failed for user "` + user + `"`}
			if !ok || *e != want {
				t.Errorf("%s got %v", user, err)
			}
		}
		known, unknown := salt(t, s.Addr, "grafana"), salt(t, s.Addr, "nobody1")
		if len(known) != len(unknown) || unknown != salt(t, s.Addr, "nobody1") || unknown == salt(t, s.Addr, "nobody2") {
			t.Errorf("an unknown user's salt %s does not pass for a real one such as %s", unknown, known)
		}
	})

	t.Run("nothing but a login is heard before it", func(t *testing.T) {
		for _, early := range [][]byte{append(header('Q', 9), "SELECT 1\x00"...), header('p', 10_001), append(header('p', 3), "abc"...)} {
			w := dial(t, s.Addr)
			w.send(startup("tocsin"))
			w.expect("AuthenticationSASL SCRAM-SHA-256")
			w.raw(early)
			w.expect("ErrorResponse FATAL 08P01", closed)
		}
	})

	t.Run("plain bytes after a request for TLS are refused", func(t *testing.T) {
		w := dial(t, s.Addr)
		w.send(&pgproto3.SSLRequest{}, startup("tocsin"))
		w.expect("ErrorResponse FATAL 08P01", closed)
	})

	t.Run("passwords are stored, and never shown", func(t *testing.T) {
		shown := fmt.Sprint(admin.Rows("SELECT * FROM pg_roles"), admin.Rows("SELECT * FROM pg_user"))
		s.Env = nil
		if err := s.Restart(); err != nil {
			t.Fatal(err)
		}
		if _, err := server.Dial(t.Context(), s.URL()); err == nil {
			t.Error("after a restart without TOCSIN_PASSWORD, the admin needs none")
		}
		server.Connect(t, to("tocsin", adminPassword, "sslmode=disable")).Expect("SELECT count(*) FROM readings", "200000")
		for _, secret := range []string{adminPassword, readerPassword, wrongPassword, "SCRAM-SHA-256$"} {
			if strings.Contains(shown+s.Log(), secret) {
				t.Errorf("%s is in the log or the catalog", secret)
			}
		}
	})
}

// salt returns the salt and the iteration count that a login as user is offered.
func salt(t *testing.T, address, user string) string {
	w := dial(t, address)
	w.send(startup(user))
	w.expect("AuthenticationSASL SCRAM-SHA-256")
	w.send(&pgproto3.SASLInitialResponse{AuthMechanism: "SCRAM-SHA-256", Data: []byte("n,,n=,r=abcdefgh")})
	m, err := w.front.Receive()
	challenge, ok := m.(*pgproto3.AuthenticationSASLContinue)
	if !ok {
		t.Fatalf("got %v, %v", m, err)
	}
	_, rest, _ := strings.Cut(string(challenge.Data), ",s=")
	return rest
}
