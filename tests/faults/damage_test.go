package faults

import (
	"bytes"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"tocsin/tests/server"
)

// damage stops the server, flips a bit wherever its tables hold a row of noise, and starts it.
func damage(t *testing.T, s *server.Server, row int) {
	must(t, s.Stop())
	files, _ := filepath.Glob(filepath.Join(s.Dir, "store", "*.sst"))
	damaged := 0
	for _, file := range files {
		alter(t, file, func(data []byte) []byte {
			if at := bytes.Index(data, noiseOf(row)[:16]); at >= 0 {
				data[at] ^= 0x10
				damaged++
			}
			return data
		})
	}
	if damaged == 0 {
		t.Fatal("the row to damage was not found")
	}
	must(t, s.Restart())
}

func TestADamagedBlockIsAnErrorAndNeverWrongRows(t *testing.T) {
	t.Parallel()
	s := server.Start(t, server.Options{})
	conn := s.Connect(t)
	conn.Exec("CREATE TABLE sound " + noiseColumns + "; CREATE TABLE hurt " + noiseColumns)
	must(t, copyIn(conn.Client, "sound", noise(1_000_000, noiseStep)))
	const block = 100 // rows; Pebble takes seconds to examine a large block
	awaitRoom(t, conn, "hurt", 2*noiseStep)
	must(t, copyIn(conn.Client, "hurt", noise(2*noiseStep, block)))
	must(t, copyIn(conn.Client, "hurt", noise(2*noiseStep+block, 2*noiseStep-block)))
	damage(t, s, 2*noiseStep+block/2)
	b := startBystander(t, s)
	conn = s.Connect(t)
	for range 2 {
		_, err := readNoise(t, conn, "hurt", 0)
		refusal(t, err, "XX001", "damaged")
	}
	refusal(t, conn.Refused("COPY (SUBSCRIBE hurt FROM 0) TO STDOUT"), "XX001")
	refusal(t, conn.Refused("CREATE ANOMALY ENGINE e ON hurt INTO alerts TIME n METRICS (n < 0) WITH (offset = 0)"), "XX001")
	expectNoise(t, conn, "sound", 1_000_000, noiseStep)
	expectNoise(t, conn, fmt.Sprint("hurt WHERE _offset >= ", 3*noiseStep), 3*noiseStep, noiseStep)
	must(t, copyIn(conn.Client, "hurt", noise(4*noiseStep, noiseStep)))
	conn.Exec("TRUNCATE hurt")
	must(t, copyIn(conn.Client, "hurt", noise(0, noiseStep)))
	b.goesOn(t)
	b.stop()
	must(t, s.Restart())
	expectNoise(t, s.Connect(t), "hurt", 0, noiseStep)
}

func TestADamagedCheckpointStopsOnlyItsEngine(t *testing.T) {
	t.Parallel()
	s := server.Start(t, server.Options{})
	conn := s.Connect(t)
	const create = "CREATE OR REPLACE ANOMALY ENGINE hurt ON t INTO alerts TIME n KEY (noise) METRICS (n >= 1000)"
	conn.Exec("CREATE TABLE t " + noiseColumns + ";" + create + "; CREATE ANOMALY ENGINE sound ON t INTO others TIME n METRICS (n >= 1000)")
	must(t, copyIn(conn.Client, "t", noise(0, 400)))
	conn.Exec("TRUNCATE t") // so that only the engine's keys hold the noise
	damage(t, s, 5)

	conn = s.Connect(t)
	conn.Expect("SELECT name, status, last_error LIKE '%damaged%' FROM tocsin.engines ORDER BY 1", "hurt|failed|t", "sound|running|NULL")
	conn.Exec("INSERT INTO t VALUES (1000, '')")
	if said := warnings(conn); !strings.Contains(said, `"hurt" has failed`) {
		t.Errorf("want a warning, got %q", said)
	}
	conn.Exec(create)
	conn.Exec("INSERT INTO t VALUES (1001, '')")
	conn = s.Crash(t, 0)
	conn.Expect("SELECT n FROM alerts", "1001")
	conn.Expect("SELECT n FROM others", "1000", "1001")
}
