// Package operate tests what an operator installs and watches.
package operate

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"tocsin/tests/need"
	"tocsin/tests/server"
)

func get(t *testing.T, url string) (int, string) {
	t.Helper()
	response, err := http.Get(url)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return response.StatusCode, string(body)
}

func run(t *testing.T, dir string, input io.Reader, args ...string) string {
	t.Helper()
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.Stdin = dir, input
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", args, err, output)
	}
	return string(output)
}

func TestMetricsAndHealthChecks(t *testing.T) {
	s := server.Start(t, server.Options{Env: []string{"TOCSIN_HTTP=127.0.0.1:0"}})
	base := "http://" + regexp.MustCompile(`http=(\S+)`).FindStringSubmatch(s.Log())[1]
	c := s.Connect(t)
	c.Exec(`CREATE TABLE "a ""b" (k int, ts timestamp(0), x int);
		CREATE ANOMALY ENGINE e ON "a ""b" INTO alerts TIME ts KEY (k) METRICS (x > 5 SEVERITY 'major' AS 'high');
		CREATE MUTE m WHERE k = 2;
		CREATE TABLE ratios (r int);
		CREATE HANDLER h ON alerts AS $$ INSERT INTO ratios SELECT 1 / type FROM msg $$`)
	c.Exec(`INSERT INTO "a ""b" VALUES (1, '2024-03-04 08:00:01', 9), (2, '2024-03-04 08:00:01', 7), (1, '2024-03-04 08:00:00', 1)`)
	c.Await("SELECT status FROM tocsin.jobs", "failing")

	_, metrics := get(t, base+"/metrics")
	for _, line := range []string{
		`tocsin_table_written_rows_total{table="a \"b"} 3`, `tocsin_table_rows{table="alerts"} 2`,
		`tocsin_engine_input_rows_total{engine="e"} 3`, `tocsin_engine_output_rows_total{engine="e"} 2`,
		`tocsin_engine_late_rows_total{engine="e"} 1`, `tocsin_engine_keys{engine="e"} 2`, `tocsin_engine_failed{engine="e"} 0`,
		`tocsin_job_lag{kind="handler",name="h"} 2`, `tocsin_job_failing{kind="handler",name="h"} 1`,
		`tocsin_alarms{acknowledged="false",engine="e",metric="high",muted="true",severity="major",state="firing"} 1`,
		`tocsin_alarm_events_total{event="muted",severity="major"} 1`, `tocsin_mute_alarms{mute="m"} 1`, `tocsin_mute_active{mute="m"} 1`,
		`tocsin_commit_duration_seconds_count 1`, `tocsin_writable 1`,
	} {
		if !strings.Contains(metrics, "\n"+line+"\n") {
			t.Errorf("/metrics lacks %s", line)
		}
	}
	for path, want := range map[string]int{"/healthz": 200, "/readyz": 200, "/readyz?writes": 200, "/": 404} {
		if status, body := get(t, base+path); status != want {
			t.Errorf("%s: %d %s", path, status, body)
		}
	}
	run(t, "", strings.NewReader(metrics), need.Tool(t, "promtool"), "check", "metrics")
}

func TestThePackagesRunTheDemo(t *testing.T) {
	dpkg := need.Tool(t, "dpkg-deb")
	root, err := need.Root()
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	files := strings.Fields(run(t, dir, nil, filepath.Join(root, "packaging/build"), "1.2.3", dir))
	deb, tarball := files[len(files)-2], files[len(files)-1]
	run(t, dir, nil, dpkg, "--extract", deb, "deb")
	run(t, dir, nil, "tar", "--extract", "--strip-components=1", "--file", tarball)

	if got := run(t, dir, nil, "./tocsin", "version"); !strings.HasPrefix(got, "tocsin 1.2.3\n") {
		t.Errorf("the tarball's version is %q", got)
	}
	checkNotices(t, dir)
	checkReinstalling(t, deb)
	unit, err := os.ReadFile(filepath.Join(dir, "deb/lib/systemd/system/tocsin.service"))
	if err != nil {
		t.Fatal(err)
	}
	program := regexp.MustCompile(`ExecStart=(\S+)`).FindSubmatch(unit)[1]
	demo := run(t, dir, nil, fmt.Sprintf("deb%s", program), "demo", "--listen", "127.0.0.1:0", "--duration", "10s")
	if !regexp.MustCompile(`(?s)overheating +firing`).MatchString(demo) || !regexp.MustCompile(`silent +firing`).MatchString(demo) {
		t.Errorf("the demo printed:\n%s", demo)
	}
}
