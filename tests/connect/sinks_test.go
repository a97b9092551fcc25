package connect_test

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"tocsin/tests/child"
	"tocsin/tests/need"
	"tocsin/tests/server"
)

func TestSinkOutlastsItsReceiver(t *testing.T) {
	t.Parallel()
	outage := 3 * time.Second
	if need.Long() {
		outage = time.Minute
	}
	// The port stays ours through the outage, but hangs up on everyone.
	pager := newHook(t, nil)
	addr := pager.Listener.Addr().String()
	go func(l net.Listener) {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			conn.Close()
		}
	}(pager.Listener)
	s, c := start(t)
	c.Exec("CREATE TABLE events (n int); CREATE SINK k ON events TO WEBHOOK WITH (url = 'http://" + addr + "')")
	var want []string
	write := func(d time.Duration) {
		for end := time.Now().Add(d); time.Now().Before(end); time.Sleep(10 * time.Millisecond) {
			c.Exec(fmt.Sprintf("INSERT INTO events VALUES (%d)", len(want)))
			want = append(want, fmt.Sprintf(`{"_offset": %d, "n": %[1]d}`, len(want)))
		}
	}
	write(outage / 2)
	c = s.Crash(t, 0)
	write(outage / 2)
	c.Await("SELECT status, lag, errors > 0 FROM tocsin.jobs", fmt.Sprintf("failing|%d|t", len(want)))

	must(t, pager.Listener.Close())
	var err error
	pager.Listener, err = net.Listen("tcp", addr)
	must(t, err)
	pager.Start()
	await(t, pager.bodies, want...)
	c.Await("SELECT status, lag FROM tocsin.jobs", "running|0")

	c = s.Crash(t, 0)
	c.Exec("ALTER TABLE events ADD COLUMN note text")
	c.Exec("INSERT INTO events VALUES (-1, 'new')")
	await(t, pager.bodies, append(want, fmt.Sprintf(`{"_offset": %d, "n": -1, "note": "new"}`, len(want)))...)
}

func TestWritersDoNotWaitForASink(t *testing.T) {
	t.Parallel()
	stuck := startHook(t, func(_ int, _ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	_, c := start(t)
	c.Exec("CREATE TABLE events (n int); CREATE SINK k ON events TO WEBHOOK WITH (timeout = '1 day', url = '" + stuck.URL + "')")
	c.Exec("INSERT INTO events VALUES (0)")
	await(t, stuck.bodies, `{"_offset": 0, "n": 0}`)
	for range 20 {
		c.Copy("COPY events FROM STDIN", strings.NewReader(strings.Repeat("1\n", 50_000)))
	}
	c.Expect("SELECT lag FROM tocsin.jobs", "1000001")
	c.Exec("DROP SINK k")
}

func TestWebhookHeedsItsAnswers(t *testing.T) {
	t.Parallel()
	busy := startHook(t, func(n int, w http.ResponseWriter, r *http.Request) {
		switch n {
		case 0:
			w.Header().Set("Retry-After", "2")
			w.WriteHeader(http.StatusTooManyRequests)
		case 1:
			<-r.Context().Done()
		}
	})
	gone := startHook(t, func(_ int, w http.ResponseWriter, _ *http.Request) { http.Error(w, "no_service", http.StatusNotFound) })
	_, c := start(t)
	c.Exec(fmt.Sprintf(`CREATE TABLE events (n int); CREATE SINK gone ON events TO WEBHOOK WITH (url = '%s');
		CREATE SINK busy ON events TO WEBHOOK WITH (url = '%s', timeout = '2s', batch_size = 2)`, gone.URL, busy.URL))
	began := time.Now()
	c.Exec("INSERT INTO events VALUES (7), (8), (9)")
	await(t, busy.bodies, `[{"_offset": 0, "n": 7}, {"_offset": 1, "n": 8}]`, `[{"_offset": 2, "n": 9}]`)
	if seen := busy.seen(); len(seen) < 4 || seen[1].at.Sub(seen[0].at) < 2*time.Second || seen[0].Header.Get("Idempotency-Key") != "0-1" {
		t.Errorf("requests: %v", seen)
	}
	c.Await("SELECT status, lag, last_error FROM tocsin.jobs WHERE name = 'gone'",
		"failing|3|offset 0: "+gone.Listener.Addr().String()+" answered 404 Not Found: no_service")
	if n := len(gone.seen()); n > 1+int(time.Since(began)/(10*time.Second)) {
		t.Errorf("%d requests in %v to a receiver that answers 404", n, time.Since(began))
	}
}

func TestAlertmanagerFollowsTheEngine(t *testing.T) {
	t.Parallel()
	manager := startAlertmanager(t)
	s, c := start(t)
	// Only a resolved row can end the second alert within the test.
	c.Exec(fmt.Sprintf(`CREATE TABLE sensor (ts timestamp(0), "line no" real, site text, temperature real);
		CREATE TABLE every (ts timestamp(0), "line no" float8, site text, type int, metric text);
		CREATE ANOMALY ENGINE one ON sensor INTO every TIME ts KEY ("line no", site) METRICS (temperature   > 45);
		CREATE ANOMALY ENGINE two ON sensor INTO changes TIME ts METRICS (temperature > 45 AS 'hot') WITH (emit = 'changes');
		CREATE SINK one ON every TO ALERTMANAGER WITH (url = '%s', resend = '2s');
		CREATE SINK two ON changes TO ALERTMANAGER WITH (url = '%[1]s/api/v2/alerts', resend = '1 hour');
		INSERT INTO sensor VALUES ('2024-01-01 00:00:00', 0.1, NULL, 50)`, manager.url))
	firing := []string{"map[alertname:hot stream:changes]", "map[alertname:temperature > 45 line_no:0.10000000149011612 stream:every]"}
	await(t, manager.firing, firing...)
	ends := func() (end time.Time) {
		alerts, err := manager.alerts()
		must(t, err)
		for _, a := range alerts {
			if a.Labels["stream"] == "every" {
				end = a.EndsAt
			}
		}
		return end
	}
	for range 2 {
		before := ends()
		await(t, func() []string { return []string{fmt.Sprint(ends().After(before))} }, "true")
		await(t, manager.firing, firing...)
		c = s.Crash(t, 0)
	}
	c.Exec("INSERT INTO sensor VALUES ('2024-01-01 00:00:01', 0.1, NULL, 20)")
	await(t, manager.firing)
}

func TestTextStaysText(t *testing.T) {
	t.Parallel()
	const key, label = "a\"b'\n<!channel> & /+#", `<@U1> "hot"`
	mqtt, kafka, manager, pager, slack := startMQTT(t), startKafka(t), startAlertmanager(t), startHook(t, nil), startHook(t, nil)
	topic := kafka.newTopic(3)
	listener, err := child.Start(command(t, "mosquitto_sub", mqtt.args("out/+/alert", "-v")...), syscall.SIGKILL)
	must(t, err)
	t.Cleanup(listener.Kill)
	_, c := start(t)
	c.Exec(fmt.Sprintf(`CREATE TABLE sensor (ts timestamp(0), site text, temperature real);
		CREATE TABLE warnings (ts timestamp(0), site text, type int, metric text);
		CREATE ANOMALY ENGINE plant ON sensor INTO warnings TIME ts KEY (site) METRICS (temperature > 45 AS '%s');
		CREATE SINK a ON warnings TO ALERTMANAGER WITH (url = '%s');
		CREATE SINK j ON warnings TO WEBHOOK WITH (url = '%s');
		CREATE SINK s ON warnings TO WEBHOOK WITH (url = '%s', format = 'slack');
		CREATE SINK k ON warnings TO KAFKA WITH (%s);
		CREATE SINK m ON warnings TO MQTT WITH (url = 'tcp://%s', topic = 'out/{site}/alert');
		CREATE SOURCE i INTO sensor FROM MQTT WITH (url = 'tcp://%[6]s', topic = 'in')`,
		label, manager.url, pager.URL, slack.URL, kafka.with(topic), mqtt.Addr()))
	must(t, mqtt.AwaitSubscriber("in"))
	must(t, mqtt.AwaitSubscriber("out/+/alert"))
	message, _ := json.Marshal(map[string]any{"ts": "2024-01-01", "site": key, "temperature": 50})
	mqtt.publish("in", string(message)+"\n")

	const row = `{"_offset": 0, "ts": "2024-01-01T00:00:00", "site": "a\"b'\n<!channel> & /+#", "type": 0, "metric": "<@U1> \"hot\""}`
	await(t, pager.bodies, row)
	await(t, func() []string { return slices.Compact(kafka.consume(topic, "%k %h %s")) }, "warnings _offset=0 "+row)
	await(t, func() []string { return slices.Compact(lines(listener.Output())) }, `out/a"b'%0A<!channel> & %2F%2B%23/alert `+row)
	await(t, manager.firing, fmt.Sprint(map[string]string{"alertname": label, "site": key, "stream": "warnings"}))
	await(t, slack.bodies, `{"mrkdwn": false, "unfurl_links": false, "unfurl_media": false, "text": "warnings[0] ts: 2024-01-01 00:00:00 | `+
		`site: a\"b'\\n&lt;!channel&gt; &amp; /+# | type: 0 | metric: &lt;@U1&gt; \"hot\""}`)
}

func TestBrokerSinksKeepOrder(t *testing.T) {
	t.Parallel()
	mqtt, kafka := startMQTT(t), startKafka(t)
	topic, link := kafka.newTopic(3), relay(t, mqtt.Addr())
	listener, err := child.Start(command(t, "mosquitto_sub", mqtt.args("out")...), syscall.SIGKILL)
	must(t, err)
	t.Cleanup(listener.Kill)
	must(t, mqtt.AwaitSubscriber("out"))
	s, c := start(t)
	c.Exec(fmt.Sprintf(`CREATE TABLE events (n int); CREATE SINK k ON events TO KAFKA WITH (%s);
		CREATE SINK m ON events TO MQTT WITH (url = 'tcp://%s', topic = 'out')`, kafka.with(topic), link.Addr()))
	var want []string
	for round := range 4 {
		c.Exec(fmt.Sprintf("INSERT INTO events SELECT generate_series(%d, %d)", len(want), len(want)+499))
		for range 500 {
			want = append(want, fmt.Sprintf(`{"_offset": %d, "n": %[1]d}`, len(want)))
		}
		if link.cut(); round == 1 {
			c = s.Crash(t, 0)
		} else if kafka.cutter != nil {
			kafka.cut()
		}
	}
	c.Await("SELECT sum(lag) FROM tocsin.jobs", "0")
	if diff := server.Diff(firsts(kafka.consume(topic, "%s")), want); diff != "" {
		t.Error(diff)
	}
	await(t, func() []string { return firsts(lines(listener.Output())) }, want...)
}

// firsts drops what has come before.
func firsts(messages []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(messages, func(m string) bool {
		again := seen[m]
		seen[m] = true
		return again
	})
}
