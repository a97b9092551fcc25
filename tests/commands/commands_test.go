// Package commands tests the program's command line.
package commands

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"tocsin/tests/child"
	"tocsin/tests/server"
)

func start(t *testing.T, env []string, args ...string) *child.Process {
	t.Helper()
	cmd, err := server.Command(args...)
	if err != nil {
		t.Fatal(err)
	}
	cmd.Dir, cmd.Env = t.TempDir(), append(cmd.Env, env...)
	process, err := child.Start(cmd, syscall.SIGKILL)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(process.Kill)
	return process
}

func output(t *testing.T, args ...string) string {
	t.Helper()
	process := start(t, nil, args...)
	if err := process.Wait(); err != nil {
		t.Fatalf("%v\n%s", err, process.Output())
	}
	return process.Output()
}

func await(t *testing.T, process *child.Process, pattern string) []string {
	t.Helper()
	wanted := regexp.MustCompile(pattern)
	if err := process.Await(server.Patience, func() bool { return wanted.MatchString(process.Output()) }); err != nil {
		t.Fatalf("waiting for %s: %v", pattern, err)
	}
	return wanted.FindStringSubmatch(process.Output())
}

func TestVersion(t *testing.T) {
	if got := output(t, "version"); !regexp.MustCompile(`^tocsin \S+\nstorage format [1-9]\d*\n$`).MatchString(got) {
		t.Errorf("got %q", got)
	}
}

func read(t *testing.T, page string) string {
	text, err := os.ReadFile(filepath.Join("../../docs", page))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestEveryFlagHasAVariableAndIsInTheManual(t *testing.T) {
	manual := read(t, "commands.md")
	commands := regexp.MustCompile(`(?m)^  ([a-z]+)\s`).FindAllStringSubmatch(output(t, "--help"), -1)
	if len(commands) < 3 {
		t.Fatalf("the commands are %q", commands)
	}
	for _, command := range commands {
		_, section, found := strings.Cut(manual, "\n## `tocsin "+command[1])
		if !found {
			t.Errorf("the manual lacks %s", command[1])
		}
		section, _, _ = strings.Cut(section, "\n## ")
		if strings.Contains(section, "(loading.md)") {
			section = read(t, "loading.md")
		}
		help := output(t, command[1], "--help")
		for _, flag := range regexp.MustCompile(`(?m)^ {2,6}--([a-z-]+)`).FindAllStringSubmatch(help, -1) {
			variable := "$TOCSIN_" + strings.ToUpper(strings.ReplaceAll(flag[1], "-", "_"))
			if !strings.Contains(help, variable) || !strings.Contains(section, "`--"+flag[1]) {
				t.Errorf("%s --%s lacks %s, or is not in the manual", command[1], flag[1], variable)
			}
		}
	}
}

func TestServeTakesVariablesAndStopsAtCtrlC(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new", "data")
	process := start(t, []string{"TOCSIN_DATA=" + dir, "TOCSIN_LISTEN=overridden"}, "serve", "--listen=127.0.0.1:0")
	address := await(t, process, `msg=listening address=(\S+) `)[1]
	server.Connect(t, "postgres://anyone@"+address+"/anything").Exec("CREATE TABLE kept (n int); INSERT INTO kept VALUES (7)")
	if err := process.Stop(os.Interrupt, server.Patience); err != nil {
		t.Fatalf("%v\n%s", err, process.Output())
	}
	server.Start(t, server.Options{Dir: dir}).Connect(t).Expect("SELECT n FROM kept", "7")
}

func TestRefusals(t *testing.T) {
	running := server.Start(t, server.Options{})
	for args, want := range map[string]string{
		"serve --listen " + running.Addr:             "already in use",
		"serve --data " + running.Dir:                running.Dir,
		"serve --listen 5544":                        "HOST:PORT",
		"serve --max-message lots":                   "--max-message",
		"serve --max-message 2GB":                    "at most 1GB",
		"serve --query-memory 0":                     "--query-memory",
		"serve --max-connections 0":                  "--max-connections",
		"serve --tls-cert cert.pem":                  "--tls-key",
		"serve --tls-cert cert.pem --tls-key no.pem": "cert.pem",
		"demo --listen " + running.Addr:              "already in use",
	} {
		process := start(t, []string{"TOCSIN_LISTEN=127.0.0.1:0"}, strings.Fields(args)...)
		_ = process.Await(server.Patience, func() bool { return strings.Contains(process.Output(), "msg=listening") })
		if !process.Ended() || process.Wait() == nil || !strings.Contains(process.Output(), want) {
			t.Errorf("tocsin %s printed %q, want a failure with %q", args, process.Output(), want)
		}
	}
}

func TestDemo(t *testing.T) {
	t.Parallel()
	temp := t.TempDir()
	process := start(t, []string{"TMPDIR=" + temp}, "demo", "--listen=127.0.0.1:0")
	await(t, process, `CREATE ANOMALY ENGINE plant`)
	port := await(t, process, `psql -h 127.0.0.1 -p (\d+) `)[1]
	await(t, process, `sensor 2 +type 0 +overheating +firing\n`)
	await(t, process, `sensor 3 +type 1 +silent +firing\n`)
	await(t, process, `alarm \d+ +raised \(critical\): Sensor 2 is overheating`)
	server.Connect(t, "host=127.0.0.1 port="+port).Expect(`
		SELECT deviceid, type FROM warnings WHERE ts < (SELECT min(ts) FROM sensor) + interval '10 seconds' ORDER BY 1`, "2|0", "3|1")

	if err := process.Stop(os.Interrupt, server.Patience); err != nil {
		t.Errorf("%v\n%s", err, process.Output())
	}
	if left, err := os.ReadDir(temp); err != nil || len(left) > 0 {
		t.Errorf("the demo left %v, %v", left, err)
	}
}

func TestDemoStopsByItself(t *testing.T) {
	t.Parallel()
	if got := output(t, "demo", "--listen=127.0.0.1:0", "--duration=2s"); !strings.Contains(got, "COPY (SUBSCRIBE warnings") {
		t.Errorf("got %s", got)
	}
}
