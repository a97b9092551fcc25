package clients

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"tocsin/tests/child"
	"tocsin/tests/need"
	"tocsin/tests/server"
)

// pgbench's client number is the device, and device 3 is hot.
const benchScript = `
\set degrees 20 + 10 * :client_id
BEGIN;
INSERT INTO sensor VALUES (:client_id, '2024-01-01', :degrees);
COMMIT;
SELECT max(temperature) AS peak FROM sensor WHERE deviceid = :client_id \gset
\if :peak != :degrees
  SELECT 1 / 0;
\endif
`

func TestPgbench(t *testing.T) {
	t.Parallel()
	pgbench := need.Tool(t, "pgbench")
	p := newPlant(t)
	bench := func(t *testing.T, port int, mode string) {
		p.Exec("TRUNCATE sensor, warnings")
		cmd := p.command(pgbench, "--no-vacuum", "--file=-", "--client=4", "--transactions=10", "--protocol="+mode, fmt.Sprint("--port=", port))
		cmd.Stdin = strings.NewReader(benchScript)
		if out := run(t, cmd); !strings.Contains(out, "actually processed: 40/40") {
			t.Fatal(out)
		}
		p.Expect("SELECT deviceid, count(*), avg(temperature) FROM sensor GROUP BY 1 ORDER BY 1", "0|10|20", "1|10|30", "2|10|40", "3|10|50")
		p.Expect("SELECT deviceid, count(*) FROM warnings GROUP BY 1", "3|10")
	}
	// PgBouncer keeps prepared statements only when it pools by session.
	for mode, pooling := range map[string]string{"simple": "transaction", "extended": "transaction", "prepared": "session"} {
		t.Run(mode, func(t *testing.T) { bench(t, p.Port(), mode) })
		t.Run(mode+" through PgBouncer", func(t *testing.T) {
			port := startPgBouncer(t, p, pooling)
			bench(t, port, mode)
			bench(t, port, mode) // on the same connections, after their reset
		})
	}
}

func startPgBouncer(t *testing.T, p plant, pooling string) (port int) {
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		program = file(t, "/usr/sbin/pgbouncer")
	}
	port = must(child.FreePort())(t)
	config := must(os.CreateTemp("", "pgbouncer-*.ini"))(t)
	defer os.Remove(config.Name())
	must(fmt.Fprintf(config, `[databases]
tocsin = host=127.0.0.1 port=%d user=tocsin password=%s
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_type = any
pool_mode = %s
`, p.Port(), password, port, pooling))(t)
	must(0, config.Close())(t)

	cmd := exec.Command(program, config.Name())
	cmd.Dir = filepath.Dir(config.Name())
	if os.Geteuid() == 0 { // which PgBouncer refuses
		const nobody = 65534
		must(0, os.Chown(config.Name(), nobody, nobody))(t)
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	must(0, start(t, cmd).Await(server.Patience, func() bool {
		socket, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", port))
		return err == nil && socket.Close() == nil
	}))(t)
	return port
}
