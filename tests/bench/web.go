package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"

	"github.com/klauspost/compress/snappy"
	"golang.org/x/sync/errgroup"

	"tocsin/tests/child"
	"tocsin/tests/prompb"
	"tocsin/tests/server"
)

// The fleet is shaped as the CPU data of the Time Series Benchmark Suite: hosts with 10 tags and 10 readings.
// No series comes twice in a request of remote write, as none does from Prometheus.
const (
	hosts          = 4000
	hostWriters    = 4
	largestRequest = 10_000
	hottest        = 99.8
)

var (
	hostTags   = strings.Fields("hostname region datacenter rack os arch team service service_version service_environment")
	hostFields = strings.Fields("usage_user usage_system usage_idle usage_nice usage_iowait usage_irq usage_softirq usage_steal usage_guest usage_guest_nice")
)

func tagValues(host int) []string {
	return strings.Fields(fmt.Sprintf("host_%d eu-west-%d eu-west-%[2]d%c %d Ubuntu16.10 x64 SF %d %d production", host, host%3, 'a'+host%2, host%100, host%20, host%2))
}

// hostLoad is the requests of one protocol, with what they must leave in either server.
type hostLoad struct {
	path, table string
	header      []string
	statements  []string
	// requests has each writer's bodies. The first of each brings every series, and is not timed.
	requests [hostWriters][]string
	// rows are as tocsin counts them, and samples as VictoriaMetrics does.
	rows, timedRows, samples, alerts int64
}

// fill makes about so many rows. Each host belongs to one writer, so its readings stay in order.
func (l *hostLoad) fill(rows, rowsPerReading int, add func(body []byte, host int, second int64, values []float64) []byte, pack func([]byte) []byte) {
	random, values := rand.New(rand.NewPCG(1, 2)), make([]float64, len(hostFields))
	requestRows := max(1, min(largestRequest, rows/50)/rowsPerReading) * rowsPerReading
	for w := range l.requests {
		reading := 0
		for n := range 1 + max(1, rows/requestRows/hostWriters) {
			var body []byte
			for range requestRows / rowsPerReading {
				for i := range values {
					values[i] = float64(random.IntN(1000)) / 10
				}
				if values[0] > hottest {
					l.alerts++
				}
				const own = hosts / hostWriters
				body = add(body, w*own+reading%own, int64(firstSecond)+10*int64(reading/own), values)
				reading++
			}
			l.requests[w] = append(l.requests[w], string(pack(body)))
			l.rows, l.timedRows = l.rows+int64(requestRows), l.timedRows+int64(min(n, 1)*requestRows)
		}
		l.samples += int64(reading * len(values))
	}
}

func (b *bench) lineProtocol() ([]result, error) {
	l := &hostLoad{path: "/write", table: "cpu", statements: []string{
		"CREATE TABLE cpu (ts timestamptz, " + strings.Join(hostTags, " text, ") + " text, " + strings.Join(hostFields, " float8, ") + " float8)",
		fmt.Sprintf("CREATE ANOMALY ENGINE e ON cpu INTO warnings TIME ts KEY (hostname) WINDOW '1 minute' METRICS (usage_user > %v, avg(usage_system) > 100)", hottest),
	}}
	series := make([]string, hosts)
	for host := range series {
		series[host] = "cpu"
		for i, value := range tagValues(host) {
			series[host] += "," + hostTags[i] + "=" + value
		}
	}
	l.fill(b.scaled(1_000_000, 1), 1, func(body []byte, host int, second int64, values []float64) []byte {
		body = append(body, series[host]...)
		for i, value := range values {
			body = strconv.AppendFloat(append(append(append(body, " ,"[min(i, 1)]), hostFields[i]...), '='), value, 'f', -1, 64)
		}
		return fmt.Appendf(body, " %d000000000\n", second)
	}, func(body []byte) []byte { return body })
	return b.besideVictoriaMetrics(l, result{measure: "line protocol, 10 tags and 10 fields, with a rule", unit: "rows/s"})
}

func (b *bench) remoteWrite() ([]result, error) {
	l := &hostLoad{path: "/api/v1/write", table: "prometheus", header: []string{"Content-Encoding", "snappy"}, statements: []string{
		"CREATE TABLE prometheus (ts timestamptz, name text, labels jsonb, value float8)",
		fmt.Sprintf(`CREATE ANOMALY ENGINE e ON prometheus INTO warnings TIME ts KEY (labels) WHERE name = 'cpu_usage_user'
			WINDOW '1 minute' METRICS (value > %v, avg(value) > 100)`, hottest),
	}}
	labels := make([][][]byte, hosts)
	for host := range labels {
		for _, field := range hostFields {
			pairs := []string{"__name__", "cpu_" + field}
			for i, value := range tagValues(host) {
				pairs = append(pairs, hostTags[i], value)
			}
			labels[host] = append(labels[host], prompb.Labels(pairs...))
		}
	}
	l.fill(b.scaled(4_000_000, 1), len(hostFields), func(body []byte, host int, second int64, values []float64) []byte {
		for i, value := range values {
			body = append(body, prompb.Series(labels[host][i], prompb.Sample(1000*second, value))...)
		}
		return body
	}, func(body []byte) []byte { return snappy.Encode(nil, body) })
	return b.besideVictoriaMetrics(l, result{measure: "remote write, 10 labels, with a rule", unit: "samples/s"})
}

func (b *bench) besideVictoriaMetrics(l *hostLoad, r result) ([]result, error) {
	r.against, r.target = "VictoriaMetrics", target{least: 2}
	return r.sampled(b.fewRuns(), inDirectory(func(dir string) (float64, error) { return b.intoTocsin(l, dir) }),
		inDirectory(func(dir string) (float64, error) { return b.intoVictoriaMetrics(l, dir) }))
}

func inDirectory(sample func(dir string) (float64, error)) func() (float64, error) {
	return func() (float64, error) {
		dir, err := os.MkdirTemp("", "tocsin-bench-")
		if err != nil {
			return 0, err
		}
		rate, err := sample(dir)
		return rate, errors.Join(err, os.RemoveAll(dir))
	}
}

func (b *bench) request(method, url, body string, header ...string) (string, error) {
	a, err := server.Send(b.ctx, http.DefaultClient, method, url, body, header...)
	if err == nil && a.Status/100 != 2 {
		err = fmt.Errorf("%s answered %d %s", url, a.Status, a.Body)
	}
	return a.Body, err
}

// rate sends the requests. settle ends the work that a server has left for after its answers.
func (b *bench) rate(l *hostLoad, url string, settle func() error) (float64, error) {
	send := func(pick func([]string) []string) error {
		var writers errgroup.Group
		for _, bodies := range l.requests {
			writers.Go(func() error {
				for _, body := range pick(bodies) {
					if _, err := b.request(http.MethodPost, url+l.path, body, l.header...); err != nil {
						return err
					}
				}
				return nil
			})
		}
		return errors.Join(writers.Wait(), settle())
	}
	if err := send(func(bodies []string) []string { return bodies[:1] }); err != nil {
		return 0, err
	}
	took, err := seconds(func() error { return send(func(bodies []string) []string { return bodies[1:] }) })
	return float64(l.timedRows) / took, err
}

func (b *bench) intoTocsin(l *hostLoad, dir string) (_ float64, err error) {
	s, err := server.Launch(server.Options{Dir: dir, Flags: []string{server.WebFlag}})
	if err != nil {
		return 0, err
	}
	d, err := (&database{bench: b, url: s.URL(), tocsin: s}).prepare(l.statements...)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, d.close()) }()
	rate, err := b.rate(l, "http://"+s.WebAddr(), func() error { return nil })
	if err != nil {
		return 0, err
	}
	for table, want := range map[string]int64{l.table: l.rows, "warnings": l.alerts} {
		if got, err := d.number("SELECT count(*) FROM " + table); err != nil || got != want {
			return 0, errors.Join(err, fmt.Errorf("%s has %d rows, not %d", table, got, want))
		}
	}
	return rate, nil
}

var errNoVictoriaMetrics = errors.New("the program victoria-metrics, which tests/web/install unpacks, is not on PATH")

// intoVictoriaMetrics ends with a flush of its buffers, which unlike each write to tocsin need not reach the disk.
func (b *bench) intoVictoriaMetrics(l *hostLoad, dir string) (float64, error) {
	program, err := exec.LookPath("victoria-metrics")
	if err != nil {
		return 0, errNoVictoriaMetrics
	}
	port, err := child.FreePort()
	if err != nil {
		return 0, err
	}
	address := fmt.Sprint("127.0.0.1:", port)
	process, err := child.Start(exec.Command(program, "-storageDataPath", dir, "-httpListenAddr", address, "-retentionPeriod", "100y"), syscall.SIGKILL)
	if err != nil {
		return 0, err
	}
	defer process.Kill()
	get := func(path string) (string, error) { return b.request(http.MethodGet, "http://"+address+path, "") }
	answers := func(path string) error {
		_, err := get(path)
		return err
	}
	if err := process.Await(server.Patience, func() bool { return answers("/health") == nil }); err != nil {
		return 0, err
	}
	rate, err := b.rate(l, "http://"+address, func() error { return answers("/internal/force_flush") })
	if err != nil {
		return 0, err
	}
	// Its metrics are up to a second old.
	err = process.Await(server.Patience, func() bool {
		metrics, _ := get("/metrics")
		return strings.Contains(metrics, fmt.Sprintf("\nvm_rows_added_to_storage_total %d\n", l.samples))
	})
	if err != nil {
		return 0, fmt.Errorf("VictoriaMetrics has not stored %d samples: %w", l.samples, err)
	}
	return rate, nil
}
