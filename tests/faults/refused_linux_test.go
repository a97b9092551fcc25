package faults

import (
	"errors"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"tocsin/tests/server"
)

// A limit on the size of files makes the real disk refuse the writes beyond it.
func TestARefusedWriteIsNotAcknowledged(t *testing.T) {
	for name, limit := range map[string]uint64{"in the journal": 64 << 10, "in the log behind it": 4 * mebibyte} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := server.Start(t, server.Options{})
			b := startBystander(t, s)
			conn := s.Connect(t)
			conn.Exec("CREATE TABLE noise " + noiseColumns)
			b.goesOn(t)
			must(t, unix.Prlimit(s.Pid(), unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: limit, Max: limit}, nil))
			const each = 50 // rows, few enough for the journal
			acknowledged := 0
			for copyIn(conn.Client, "noise", noise(acknowledged, each)) == nil {
				if acknowledged += each; acknowledged*noiseSize > 64*mebibyte {
					t.Fatal("no write failed")
				}
			}
			eventually(t, func() error {
				if !s.Process().Ended() {
					return errors.New("the server is still running")
				}
				return nil
			})
			if log := s.Log(); !regexp.MustCompile(`storage has failed.* write .*\.log: (file too large|short write)`).MatchString(log) {
				t.Errorf("the server did not say why it ended:\n%s", log)
			}
			b.stop()

			must(t, s.Restart())
			conn = s.Connect(t)
			if count, err := readNoise(t, conn, "noise", 0); err != nil || count != acknowledged && count != acknowledged+each {
				t.Errorf("%d rows were acknowledged, and %d are there (%v)", acknowledged, count, err)
			}
			b.check(conn, b.written.Load())
		})
	}
}

func TestAStopEndsAlthoughTheDiskFails(t *testing.T) {
	t.Parallel()
	s := server.Start(t, server.Options{})
	b := startBystander(t, s)
	b.goesOn(t)
	b.stop()
	must(t, unix.Prlimit(s.Pid(), unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: 1 << 10, Max: 1 << 10}, nil))
	err := s.Stop()
	if _, exited := errors.AsType[*exec.ExitError](err); !exited || !strings.Contains(s.Log(), "the disk failed") {
		t.Errorf("the stop gave %v, and the server did not say that it failed:\n%s", err, s.Log())
	}
	must(t, s.Restart())
	b.check(s.Connect(t), b.written.Load())
}
