package operate

import (
	"debug/buildinfo"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"tocsin/tests/need"
)

// checkNotices takes the directory in which the tarball and the package were unpacked.
func checkNotices(t *testing.T, dir string) {
	build, err := buildinfo.ReadFile(filepath.Join(dir, "tocsin"))
	if err != nil || len(build.Deps) == 0 {
		t.Fatal("the binary lists no modules: ", err)
	}
	want := []string{"The Go Authors", "Stichting DuckDB Foundation", "The RE2 Authors", "PostgreSQL Global Development Group", "the protobuf-c authors"}
	for _, module := range build.Deps {
		want = append(want, "\n"+module.Path+"@"+module.Version+": ")
	}
	for _, path := range []string{"NOTICES", "deb/usr/share/doc/tocsin/copyright"} {
		notices, err := os.ReadFile(filepath.Join(dir, path))
		if err != nil {
			t.Fatal(err)
		}
		for _, words := range want {
			if !strings.Contains(string(notices), words) {
				t.Errorf("%s lacks %q", path, words)
			}
		}
	}
}

// checkReinstalling has the real dpkg run the package's scripts, on a directory in place of the system.
func checkReinstalling(t *testing.T, deb string) {
	need.Tool(t, "deb-systemd-helper")
	root, stubs := t.TempDir(), t.TempDir()
	err := errors.Join(os.MkdirAll(filepath.Join(root, "var/lib/dpkg"), 0o755),
		os.WriteFile(filepath.Join(stubs, "adduser"), []byte("#!/bin/sh\n"), 0o755)) // this machine gets no user
	if err != nil {
		t.Fatal(err)
	}
	link := filepath.Join(root, "etc/systemd/system/multi-user.target.wants/tocsin.service")
	dpkg := func(enabled bool, args ...string) {
		t.Helper()
		run(t, "", nil, append([]string{"env", "PATH=" + stubs + ":" + os.Getenv("PATH") + ":/usr/sbin:/sbin", "dpkg", "--root", root, "--log", os.DevNull,
			"--force-script-chrootless", "--force-not-root", "--force-depends", "--force-unsafe-io"}, args...)...)
		if _, err := os.Lstat(link); (err == nil) != enabled {
			t.Fatalf("after dpkg %v, the service should be enabled: %v; got %v", args, enabled, err)
		}
	}
	dpkg(true, "--install", deb)
	dpkg(true, "--remove", "tocsin")
	dpkg(true, "--install", deb)
	dpkg(false, "--purge", "tocsin")
	dpkg(true, "--install", deb)
	if err := os.Remove(link); err != nil { // as systemctl disable does
		t.Fatal(err)
	}
	dpkg(false, "--install", deb)
}
