package web

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"net/http"
	"os"
	"strings"
	"testing"

	"tocsin/tests/server"
)

const authorization = "Authorization"

var guarded = []string{
	"POST /v1/tables/m", "POST /v1/sources/hook", "POST /write", "POST /api/v2/write", "POST /api/v1/write",
	"POST /v1/sql", "GET /v1/streams/m", "GET /query", "POST /query", "GET /", "GET /v1/sql",
}

func basic(user, secret string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+secret))
}

func TestLogins(t *testing.T) {
	s := start(t, server.Options{Env: []string{password}})
	s.Exec("CREATE TABLE m (v int); CREATE SOURCE hook INTO m FROM HTTP")
	reader, writer := s.token("reader"), s.token("writer")
	s.expect(204, "", "GET /ping", "")
	s.expect(200, `"status":"pass"`, "GET /health", "")
	for _, route := range guarded {
		for _, login := range []string{"", "Bearer " + reader + "x", "Token other", basic("", ""), "Bearer"} {
			if a := s.expect(401, "", route, "{}", authorization, login, contentType, asJSON); a.Header.Get("WWW-Authenticate") == "" {
				t.Errorf("%s does not say how to log in", route)
			}
		}
	}
	for _, route := range guarded[:5] {
		s.expect(403, "permission denied", route, "new v=1", authorization, "Bearer "+reader, contentType, asJSON, "Content-Encoding", "identity")
	}
	s.Expect("SELECT name FROM tocsin.tables", "m")
	s.expect(204, "", "POST /write", "new v=1", authorization, "Token "+writer)
	s.expect(403, "42501", "POST /v1/sql", statement("CREATE TOKEN mine FOR tocsin"), authorization, "Token "+writer)

	expectUser := func(login, user string) {
		t.Helper()
		if user == "" {
			s.expect(401, "28P01", "POST /v1/sql", statement("SELECT 1"), authorization, login)
		} else {
			s.expect(200, `[["`+user+`"]]`, "POST /v1/sql", statement("SELECT current_user"), authorization, login)
		}
	}
	expectUser(basic("tocsin", "secret"), "tocsin")
	expectUser("Token tocsin:secret", "tocsin")
	expectUser(basic("tocsin", reader), "a_reader")
	expectUser(basic("tocsin", "wrong"), "")
	expectUser(basic("a_writer", ""), "")
	s.expect(204, "", "POST /write?u=tocsin&p=secret", "new v=2")
	s.Exec("ALTER USER tocsin PASSWORD 'changed'")
	expectUser(basic("tocsin", "secret"), "")

	if e := s.Refused("CREATE TOKEN reader FOR a_writer"); e.Code != "42710" {
		t.Errorf("a second token of one name gave %v", e)
	}
	s.Conn = s.Crash(t, 0)
	s.Expect("SELECT name, owner FROM tocsin.tokens", "reader|a_reader", "writer|a_writer")
	expectUser("Bearer "+writer, "a_writer")
	s.Exec("DROP TOKEN IF EXISTS writer, other; DROP USER a_reader; CREATE USER a_reader")
	expectUser("Bearer "+writer, "")
	expectUser("Bearer "+reader, "")
	if log := s.Log(); strings.Contains(log, writer) || strings.Contains(log, "secret") {
		t.Error("the log shows a secret")
	}
}

func TestPagesOfOtherSitesAreKeptOut(t *testing.T) {
	s := start(t, server.Options{})
	for _, route := range guarded {
		s.expect(403, "another site", route, "", "Origin", "https://other.example")
		s.expect(403, "another site", route, "", "Origin", "null")
		s.expect(403, "another site", route, "", "Origin", "http://127.0.0.1:1")
		s.expect(403, "another site", route, "", "Sec-Fetch-Site", "cross-site")
		s.expect(403, "under the name", route, "", "Host", "rebound.example", "Origin", "http://rebound.example")
	}
	s.expect(204, "", "POST /write", "m v=1", "Origin", s.url())
	s.expect(204, "", "POST /write", "m v=1", "Host", "localhost:8086", authorization, "Token any")
	s.Exec("ALTER USER tocsin PASSWORD 'secret'")
	s.expect(204, "", "POST /write", "m v=1", "Host", "plant.example", authorization, basic("tocsin", "secret"))
}

// No machine has this address, so nothing would be opened even if the check were gone.
func TestNoOpenAddressWithoutAPassword(t *testing.T) {
	t.Parallel()
	s, err := server.Launch(server.Options{Dir: t.TempDir(), Env: []string{"TOCSIN_WEB=192.0.2.1:0"}})
	if err == nil {
		s.Kill()
	}
	if err == nil || !strings.Contains(err.Error(), "only on loopback") {
		t.Errorf("got %v", err)
	}
}

func TestTLS(t *testing.T) {
	certificate, key := server.Certify(t)
	s := start(t, server.Options{Flags: []string{"--tls-cert", certificate, "--tls-key", key}})
	text, err := os.ReadFile(certificate)
	must(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(text)
	for _, http2 := range []bool{false, true} {
		client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: http2}}
		a, err := server.Send(t.Context(), client, "POST", "https://"+s.WebAddr()+"/v1/sql", statement("SELECT * FROM generate_series(1, 20000)"))
		if err != nil || !strings.Contains(a.Body, `[20000]],"tag"`) {
			t.Errorf("got %d %.200s: %v", a.Status, a.Body, err)
		}
	}
	if a, err := server.Send(t.Context(), http.DefaultClient, "GET", s.url()+"/ping", ""); err == nil && a.Status != 400 {
		t.Errorf("plain HTTP got %d", a.Status)
	}
}
