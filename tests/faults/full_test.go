package faults

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"tocsin/tests/child"
	"tocsin/tests/server"
)

const diskSize = 64 * mebibyte

// smallDisk returns a directory on a file system of its own. That is mounted in
// a child's private namespace, so it needs no privilege and ends with the test.
func smallDisk(t *testing.T) string {
	dir := t.TempDir()
	holder, err := child.Start(exec.Command("unshare", "--user", "--map-root-user", "--mount", "sh", "-c",
		`mount -t tmpfs -o size="$1" tmpfs "$0" && echo ready && exec sleep infinity`, dir, fmt.Sprint(diskSize)), syscall.SIGKILL)
	if err == nil {
		t.Cleanup(holder.Kill)
		err = holder.Await(server.Patience, func() bool { return strings.HasPrefix(holder.Output(), "ready") })
	}
	if err != nil {
		t.Skipf("cannot mount a small file system here: %v", err)
	}
	return fmt.Sprintf("/proc/%d/root%s", holder.Pid(), dir)
}

// occupy fills the disk to its last byte, and returns the file that does so.
func occupy(t *testing.T, disk string) string {
	file, err := os.CreateTemp(disk, "other")
	must(t, err)
	defer file.Close()
	for zeros := make([]byte, mebibyte); err == nil; {
		_, err = file.Write(zeros)
	}
	if !errors.Is(err, syscall.ENOSPC) {
		t.Fatal(err)
	}
	return file.Name()
}

const noiseStep = 2 * mebibyte / noiseSize

// fill writes noise until the server refuses more, and counts the rows that it took.
func fill(t *testing.T, conn *server.Conn, table string) (count int) {
	for refused := 0; refused < 3; {
		if err := copyIn(conn.Client, table, noise(count, noiseStep)); err == nil {
			count, refused = count+noiseStep, 0
		} else {
			refusal(t, err, "53100")
			refused++
			time.Sleep(200 * time.Millisecond) // the store's own scratch files come and go
		}
	}
	return count
}

func awaitRoom(t *testing.T, conn *server.Conn, table string, rows int) {
	t.Helper()
	for first := 0; first < rows; first += noiseStep {
		eventually(t, func() error {
			err := copyIn(conn.Client, table, noise(first, noiseStep))
			if err != nil {
				refusal(t, err, "53100")
			}
			return err
		})
	}
}

// Each way to free the disk must work although a third of it holds rows that stay.
func TestAFullDiskCanBeFreed(t *testing.T) {
	for name, remedy := range map[string]string{
		"drop": "DROP TABLE hog CASCADE", "truncate": "TRUNCATE hog",
		"age": "ALTER TABLE hog SET (retention = '1 second')", "size": "ALTER TABLE hog SET (retention_bytes = '4MB')",
	} {
		for _, lastByte := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s, to the last byte %v", name, lastByte), func(t *testing.T) {
				t.Parallel()
				disk := smallDisk(t)
				s := server.Start(t, server.Options{Dir: filepath.Join(disk, "data")})
				conn := s.Connect(t)
				conn.Exec(fmt.Sprintf(`CREATE TABLE kept %s; CREATE TABLE hog %[1]s; CREATE TABLE later %[1]s;
					CREATE ANOMALY ENGINE e ON hog INTO alerts TIME n METRICS (n %% 1000 = 0)`, noiseColumns))
				const kept, later = 10 * noiseStep, 6 * noiseStep
				awaitRoom(t, conn, "kept", kept)
				count := fill(t, conn, "hog")
				if (kept+count)*noiseSize < diskSize*3/4 {
					t.Errorf("the disk was full after %d MiB", (kept+count)*noiseSize/mebibyte)
				}
				if lastByte {
					time.Sleep(3 * time.Second) // for the server to tidy up, and take back its reserve
					occupy(t, disk)
				}
				expectNoise(t, conn, "hog", 0, count)
				conn.Exec(remedy)
				awaitRoom(t, conn, "later", later)

				conn = s.Crash(t, 0)
				expectNoise(t, conn, "kept", 0, kept)
				expectNoise(t, conn, "later", 0, later)
				conn.Expect("SELECT count(*), bool_and(n = 1000 * _offset) FROM alerts", fmt.Sprintf("%d|t", (count+999)/1000))
			})
		}
	}
}

func TestAnotherProgramFillsTheDisk(t *testing.T) {
	t.Parallel()
	disk := smallDisk(t)
	s := server.Start(t, server.Options{Dir: filepath.Join(disk, "data")})
	conn := s.Connect(t)
	conn.Exec(`CREATE TABLE beats (device int, ts timestamp(3) DEFAULT now());
		CREATE ANOMALY ENGINE pulse ON beats INTO alerts TIME ts KEY (device) METRICS (silent('5 seconds'));
		CREATE TABLE hog ` + noiseColumns)
	const beat = "INSERT INTO beats (device) VALUES (1)"
	conn.Exec(beat)
	beats := 1
	try := func() error {
		_, err := conn.Try(beat)
		if err == nil {
			beats++
		}
		return err
	}
	other := occupy(t, disk)
	for try() == nil { // until the server has looked at the disk again
		time.Sleep(10 * time.Millisecond)
	}
	for until := time.Now().Add(6 * time.Second); time.Now().Before(until); time.Sleep(200 * time.Millisecond) {
		refusal(t, try(), "53100")
		refusal(t, copyIn(conn.Client, "hog", noise(0, noiseStep)), "53100")
		conn.Expect("SELECT count(*) FROM beats", fmt.Sprint(beats))
	}
	refusal(t, conn.Refused("CREATE TABLE more (n int)"), "53100")

	// It starts and stops on the full disk too.
	occupied := occupy(t, disk)
	conn = s.Crash(t, 0)
	refusal(t, try(), "53100")
	must(t, s.Restart())
	conn = s.Connect(t)
	conn.Expect("SELECT count(*) FROM beats", fmt.Sprint(beats))

	must(t, errors.Join(os.Remove(other), os.Remove(occupied)))
	eventually(t, try)
	conn.Expect("SELECT count(*), (SELECT count(*) FROM alerts) FROM beats", fmt.Sprint(beats, "|0"))
	conn.Await("SELECT device FROM alerts", "1") // a real silence is still noticed
}

// It takes the ballast too, as soon as the server gives that up.
func TestTheLastByteGoesInTheMidstOfWrites(t *testing.T) {
	t.Parallel()
	disk := smallDisk(t)
	s := server.Start(t, server.Options{Dir: filepath.Join(disk, "data")})
	conn := s.Connect(t)
	conn.Exec("CREATE TABLE hog " + noiseColumns + " WITH (retention_bytes = '8MB')")
	var count atomic.Int64
	var stop atomic.Bool
	ended := make(chan error, 1)
	go func() {
		const each = noiseStep / 8
		for !stop.Load() {
			err := copyIn(conn.Client, "hog", noise(int(count.Load()), each))
			if e, ok := errors.AsType[*pgconn.PgError](err); err == nil {
				count.Add(each)
			} else if !ok || e.Code != "53100" {
				ended <- err
				return
			}
		}
		ended <- nil
	}()
	writes := func() {
		want := count.Load() + noiseStep
		eventually(t, func() error {
			if len(ended) > 0 {
				t.Fatal(<-ended)
			} else if count.Load() < want {
				return errors.New("writes have not resumed")
			}
			return nil
		})
	}
	for range 10 {
		writes()
		var others []string
		for range 30 {
			others = append(others, occupy(t, disk))
			time.Sleep(10 * time.Millisecond)
		}
		for _, other := range others {
			must(t, os.Remove(other))
		}
	}
	writes()
	stop.Store(true)
	must(t, <-ended)
	conn = s.Crash(t, 0)
	conn.Expect("SELECT max(n) + 1, max(n) + 1 - min(n) = count(*), bool_and(n = _offset) FROM hog", fmt.Sprint(count.Load(), "|t|t"))
}

func TestASinkGoesOnAndKeepsItsPlaceOnAFullDisk(t *testing.T) {
	t.Parallel()
	var delivered atomic.Int64
	full := make(chan struct{})
	pager := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		select {
		case <-full:
			delivered.Add(1)
		case <-t.Context().Done():
		}
	}))
	t.Cleanup(pager.Close)
	disk := smallDisk(t)
	s := server.Start(t, server.Options{Dir: filepath.Join(disk, "data")})
	conn := s.Connect(t)
	conn.Exec("CREATE TABLE alerts (n int); CREATE TABLE probe (n int); CREATE SINK pager ON alerts TO WEBHOOK WITH (timeout = '1 hour', url = '" + pager.URL + "')")
	conn.Exec("INSERT INTO alerts VALUES (1), (2), (3)")
	other := occupy(t, disk)
	eventually(t, func() error {
		if _, err := conn.Try("INSERT INTO probe VALUES (1)"); err == nil {
			return errors.New("the server still takes writes")
		}
		return nil
	})
	close(full)
	conn.Await("SELECT status, lag FROM tocsin.jobs", "running|0")

	conn = s.Crash(t, 0)
	must(t, os.Remove(other))
	eventually(t, func() error { return execute(conn.Client, "INSERT INTO alerts VALUES (4)") })
	conn.Await("SELECT status, lag FROM tocsin.jobs", "running|0")
	if n := delivered.Load(); n != 4 {
		t.Errorf("4 rows were delivered %d times in all", n)
	}
}

func TestACopyLargerThanTheDiskGivesItsRoomBack(t *testing.T) {
	t.Parallel()
	s := server.Start(t, server.Options{Dir: filepath.Join(smallDisk(t), "data")})
	conn := s.Connect(t)
	conn.Exec("CREATE TABLE hog " + noiseColumns)
	refusal(t, copyIn(conn.Client, "hog", noise(0, -1)), "53100")
	const half = diskSize / 2 / noiseSize
	awaitRoom(t, conn, "hog", half)
	expectNoise(t, conn, "hog", 0, half)
}
