package cluster

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"testing"

	"tocsin/tests/need"
	"tocsin/tests/server"
)

func TestFollowersAreHotStandbys(t *testing.T) {
	t.Parallel()
	c := plan(t, steady, "--raft-group", "7").start()
	leader := c.leader()
	conn, follower := leader.Connect(t), c.others(leader)[0]
	conn.Exec("CREATE TABLE t (ts timestamp(0), n int); INSERT INTO t VALUES ('2024-01-01', 1)")
	const engine = "CREATE ANOMALY ENGINE e ON t INTO alerts TIME ts METRICS (n > 1) WITH (raft_group = %d)"
	if e := conn.Refused(fmt.Sprintf(engine, 2)); !strings.Contains(e.Message, "not a member of Raft group 2") {
		t.Error(e)
	}
	conn.Exec(fmt.Sprintf(engine, 7))
	c.agree("SELECT * FROM alerts")

	standby := follower.Connect(t)
	standby.Expect("SELECT pg_is_in_recovery(); SHOW transaction_read_only; SELECT status FROM tocsin.engines", "t", "on", "standby")
	standby.Expect("SELECT node, address FROM tocsin.cluster WHERE role = 'leader'", leader.name+"|"+leader.address)
	if got := standby.PgConn().ParameterStatus("in_hot_standby"); got != "on" {
		t.Errorf("in_hot_standby is %q", got)
	}
	for _, write := range []string{
		"INSERT INTO t VALUES (NULL, 1)", "COPY t FROM STDIN", "CREATE TABLE u (n int)", "TRUNCATE t", "DROP ENGINE e", "ALTER CLUSTER DROP NODE a",
		"CREATE USER u PASSWORD 'p'",
	} {
		expectCode(t, standby, write, "25006", "node "+leader.name+", at "+leader.Addr)
	}

	ctx, cancel := context.WithTimeout(t.Context(), server.Patience)
	standby.Exec("LISTEN t")
	subscriber, ended := follower.Connect(t), make(chan struct{})
	r, w := io.Pipe()
	defer func() { cancel(); r.Close(); <-ended }()
	go func() {
		defer close(ended)
		_, err := subscriber.PgConn().CopyTo(ctx, w, "COPY (SUBSCRIBE t FROM 1) TO STDOUT (FORMAT csv)")
		w.CloseWithError(err)
	}()
	conn.Exec("INSERT INTO t VALUES ('2024-01-02', 2)")
	if n, err := standby.WaitForNotification(ctx); err != nil || !strings.Contains(strings.ReplaceAll(n.Payload, " ", ""), `"_offset":1`) {
		t.Errorf("LISTEN: got %v, %v", n, err)
	}
	if line, err := bufio.NewReader(r).ReadString('\n'); line != "1,2024-01-02 00:00:00,2\n" {
		t.Errorf("SUBSCRIBE: got %q, %v", line, err)
	}

	for wanted, inRecovery := range map[string]string{"read-write": "f", "primary": "f", "standby": "t", "read-only": "t"} {
		url := strings.NewReplacer("read-write", wanted, "&connect_timeout=1", "").Replace(c.url())
		server.Connect(t, url).Expect("SELECT pg_is_in_recovery()", inRecovery)
		out, err := exec.Command(need.Tool(t, "psql"), url, "-XAtc", "SELECT pg_is_in_recovery()").CombinedOutput()
		if string(out) != inRecovery+"\n" {
			t.Errorf("psql, %s: got %q, %v", wanted, out, err)
		}
	}
}

func TestMutualTLSAndPasswords(t *testing.T) {
	t.Parallel()
	certificate, key := server.Certify(t)
	c := plan(t, steady, "--peer-cert", certificate, "--peer-key", key, "--peer-ca", certificate)
	for _, n := range c.nodes {
		n.options.Env = []string{"TOCSIN_PASSWORD=secret"}
	}
	c.start().writer().Exec("CREATE USER grafana PASSWORD 'other' IN ROLE reader; CREATE TABLE t (n int); INSERT INTO t VALUES (1)")
	c.agree("SELECT n FROM t")
	for _, n := range c.nodes {
		server.Connect(t, strings.Replace(n.URL(), "tocsin:secret", "grafana:other", 1)).Expect("SELECT n FROM t", "1")
		if _, err := server.Dial(t.Context(), strings.Replace(n.URL(), ":secret", ":wrong", 1)); err == nil {
			t.Errorf("node %s took a wrong password", n.name)
		}
	}

	ours, err := tls.LoadX509KeyPair(certificate, key)
	must(t, err)
	foreign, err := tls.LoadX509KeyPair(server.Certify(t))
	must(t, err)
	authority := x509.NewCertPool()
	authority.AddCert(ours.Leaf)
	for name, shown := range map[string][]tls.Certificate{"ours": {ours}, "foreign": {foreign}, "none": nil} {
		conn, err := tls.Dial("tcp", c.nodes[0].port, &tls.Config{RootCAs: authority, Certificates: shown})
		must(t, err)
		fmt.Fprintln(conn, `{"format":1,"group":2,"purpose":"status"}`)
		if answer, _ := io.ReadAll(conn); (len(answer) > 0) != (name == "ours") {
			t.Errorf("certificate %s: got the answer %q", name, answer)
		}
		conn.Close()
	}
}

func TestBadFlagsAreRefused(t *testing.T) {
	t.Parallel()
	own := freeAddress(t)
	for flags, words := range map[string]string{
		"--node a":                                 "both --node and --peers",
		"--raft-group 3":                           "both --node and --peers",
		"--node b --peers a=OWN":                   "not among the peers",
		"--node a --peers a=OWN,a=OWN":             "each node once",
		"--node a --peers a=OWN,b=OWN":             "the same address",
		"--node a --peers a=OWN,b=localhost":       "invalid node address",
		"--node a --peers a=OWN --raft-group 1":    "above 1",
		"--node a --peers a=OWN --raft-timeout 0s": "between",
		"--node a --peers a=OWN --peer-ca ca.crt":  "needs all of",
	} {
		expectNoStart(t, server.Options{Flags: strings.Fields(strings.ReplaceAll(flags, "OWN", own))}, words)
	}
}
