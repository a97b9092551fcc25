package clients

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"tocsin/tests/child"
	"tocsin/tests/server"
)

// TestSuperset has Superset list the tables and fetch the data of a chart of alerts over time.
func TestSuperset(t *testing.T) {
	if os.Getenv("TOCSIN_TEST_SUPERSET") == "" {
		t.Skip("takes minutes: run tests/clients/install --superset, and set TOCSIN_TEST_SUPERSET=1")
	}
	program := file(t, installed("superset", "bin", "superset"))
	p := newPlant(t)
	p.Exec("INSERT INTO sensor " + readings + "; CREATE USER superset PASSWORD 'charts' IN ROLE reader")

	home := t.TempDir()
	config := filepath.Join(home, "superset_config.py")
	must(0, os.WriteFile(config, []byte("SECRET_KEY = 'only for this test'\nWTF_CSRF_ENABLED = False\n"), 0o600))(t)
	superset := func(args ...string) *exec.Cmd {
		cmd := p.command(program, args...)
		cmd.Env = append(cmd.Env, "SUPERSET_HOME="+home, "SUPERSET_CONFIG_PATH="+config, "FLASK_APP=superset")
		return cmd
	}
	run(t, superset("db", "upgrade"))
	run(t, superset("fab", "create-admin", "--username=admin", "--password=admin", "--firstname=a", "--lastname=b", "--email=admin@localhost"))
	run(t, superset("init"))
	port := fmt.Sprint(must(child.FreePort())(t))
	url := "http://127.0.0.1:" + port
	process := start(t, superset("run", "--host=127.0.0.1", "--port="+port))
	defer func() {
		if t.Failed() {
			t.Log(process.Output())
		}
	}()
	must(0, process.Await(server.Patience, func() bool {
		response, err := http.Get(url + "/health")
		return err == nil && response.Body.Close() == nil
	}))(t)
	database := fmt.Sprintf("postgresql://superset:charts@%s/tocsin", p.Addr)
	run(t, p.command(installed("superset", "bin", "python"), "python/with_superset.py", url, database))
}
