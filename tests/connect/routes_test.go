package connect_test

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/packets"

	"tocsin/tests/child"
)

const plantSQL = `CREATE TABLE sensor (site text, ts timestamptz DEFAULT now(), celsius real);
	CREATE ANOMALY ENGINE plant ON sensor INTO alerts TIME ts KEY (site) METRICS (celsius > 45 SEVERITY 'major' MESSAGE '{site} is hot' AS 'hot');`

// loopbackCertificate returns one for 127.0.0.1, and itself in PEM form as the authority to trust.
func loopbackCertificate() (tls.Certificate, string) {
	s := httptest.NewTLSServer(nil)
	defer s.Close()
	return s.TLS.Certificates[0], string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw}))
}

// events spells notifications as their event and their alarms' messages, without repeats.
func events(t *testing.T, notifications []string) (spelled []string) {
	for _, text := range slices.Compact(notifications) {
		var n struct {
			Event  string
			Alarms []struct{ Message string }
		}
		must(t, json.Unmarshal([]byte(text), &n))
		spelled = append(spelled, fmt.Sprint(n.Event, " ", n.Alarms))
	}
	return spelled
}

func firstLines(s *service) func() []string {
	return func() (first []string) {
		for _, text := range s.texts() {
			first = append(first, lines(text)[0])
		}
		return first
	}
}

func TestEverySinkIsToldOfAnAlarmAndADevicesTextStaysText(t *testing.T) {
	t.Parallel()
	const site = "a\r\nBcc: x@example.com\r\n\r\n\", \"event\": \"x\", <!channel> <at>all</at> [b](c) {{.id}}"
	message, oneLine := site+" is hot", strings.NewReplacer("\r", " ", "\n", " ").Replace(site+" is hot")
	certificate, authority := loopbackCertificate()
	mqtt, kafka, manager, mail := startMQTT(t), startKafka(t), startAlertmanager(t), startMail(t, certificate, false)
	hook, sms, slack, teams, pager := startHook(t, nil), startHook(t, nil), startSlack(t), startTeams(t), startPagerDuty(t)
	topic := kafka.newTopic(3)
	listener, err := child.Start(command(t, "mosquitto_sub", mqtt.args("out/urgent")...), syscall.SIGKILL)
	must(t, err)
	t.Cleanup(listener.Kill)
	must(t, mqtt.AwaitSubscriber("out/urgent"))
	_, c := start(t)
	c.Exec(plantSQL + fmt.Sprintf(`CREATE SINK hook TO WEBHOOK WITH (url = '%s');
		CREATE SINK sms TO WEBHOOK WITH (url = '%s', body = '{"text": "{{.event}} {{range .alarms}}{{.message}}{{end}}"}');
		CREATE SINK slack TO SLACK WITH (url = '%s'); CREATE SINK teams TO TEAMS WITH (url = '%s');
		CREATE SINK pager TO PAGERDUTY WITH (url = '%s', routing_key = '%s');
		CREATE SINK mail TO EMAIL WITH (url = 'smtp://plant:right-hush@%s', tls_ca = '%s', from = 'tocsin@example.com', to = 'a@example.com, B <b@example.com>');
		CREATE SINK manager TO ALERTMANAGER WITH (url = '%s', labels = 'team=plant');
		CREATE SINK kafka TO KAFKA WITH (%s); CREATE SINK mqtt TO MQTT WITH (url = 'tcp://%s', topic = 'out/{route}');
		CREATE ROUTE urgent WHERE engine = 'plant' TO hook, sms, slack, teams, pager, mail, manager, kafka, mqtt`,
		hook.URL, sms.URL, slack.URL, teams.URL, pager.URL, routingKey, mail.addr, authority, manager.url, kafka.with(topic), mqtt.Addr()))
	c.Exec("INSERT INTO sensor (site, celsius) VALUES ('" + site + "', 50)")
	await(t, manager.firing, fmt.Sprint(map[string]string{"alertname": "hot", "engine": "plant", "severity": "major", "site": site, "team": "plant"}))
	c.Exec("ACKNOWLEDGE ALARMS NOTE 'on my way'")
	c.Exec("INSERT INTO sensor (site, celsius) VALUES ('" + site + "', 20)")

	told := []string{"firing [{" + message + "}]", "acknowledged [{" + message + "}]", "resolved [{" + message + "}]"}
	await(t, func() []string { return events(t, hook.bodies()) }, told...)
	await(t, func() []string { return events(t, kafka.consume(topic, "%s")) }, told...)
	await(t, func() []string { return events(t, lines(listener.Output())) }, told...)
	await(t, manager.firing)
	await(t, pager.texts, "trigger 0 error "+oneLine, "acknowledge 0 error "+oneLine, "resolve 0 error "+oneLine)
	for _, chat := range []*service{slack, teams} {
		await(t, firstLines(chat), "Firing", "Acknowledged. on my way", "Resolved")
		if text := lines(chat.texts()[0]); len(text) != 3 || !strings.HasSuffix(text[1], "[major] "+oneLine) {
			t.Errorf("the message is %q", text)
		}
	}
	var texted map[string]string
	await(t, func() []string { return []string{fmt.Sprint(len(sms.bodies()))} }, "3")
	if err := json.Unmarshal([]byte(sms.bodies()[0]), &texted); err != nil || len(texted) != 1 || texted["text"] != "firing "+message {
		t.Errorf("the template gives %s (%v)", sms.bodies()[0], err)
	}
	await(t, mail.subjects, "[major] "+oneLine, "Re: [major] "+oneLine, "Re: [major] "+oneLine)
	letters := mail.letters()
	for _, l := range letters {
		thread := l.header.Get("References")
		if fmt.Sprint(l.recipients) != "[a@example.com b@example.com]" || l.header.Get("Bcc") != "" || thread == "" || thread != letters[0].header.Get("References") ||
			!strings.Contains(l.parts["text/plain"], oneLine) || !strings.Contains(l.parts["text/html"], "&lt;at&gt;") || strings.Contains(l.parts["text/html"], "<at>") {
			t.Errorf("the mail is %+v", l)
		}
	}
	c.Await("SELECT count(*) FROM tocsin.alarm_log WHERE event = 'notified'", "27")
	c.Expect("SELECT count(*) FROM tocsin.jobs WHERE definition ~ 'hush|0123456789abcdef' OR errors > 0", "0")
}

func TestAFloodOfLongAlarmsStaysWithinEachServicesLimits(t *testing.T) {
	t.Parallel()
	slack, teams, pager := startSlack(t), startTeams(t), startPagerDuty(t)
	_, c := start(t)
	c.Exec(plantSQL + fmt.Sprintf(`CREATE SINK slack TO SLACK WITH (url = '%s'); CREATE SINK teams TO TEAMS WITH (url = '%s');
		CREATE SINK pager TO PAGERDUTY WITH (url = '%s', routing_key = '%s');
		CREATE ROUTE chat WHERE engine = 'plant' TO slack, teams WITH (max_rate = '5/minute');
		CREATE ROUTE page WHERE engine = 'plant' TO pager WITH (max_rate = '5/minute');
		INSERT INTO sensor (site, celsius) SELECT n || repeat('<&é', 1000), 50 FROM generate_series(1, 200) n`, slack.URL, teams.URL, pager.URL, routingKey))
	c.Await("SELECT actor, count(*) FROM tocsin.alarm_log WHERE event = 'notified' GROUP BY 1 ORDER BY 1", "pager|5", "slack|200", "teams|200")
	for _, chat := range []*service{slack, teams} {
		if texts := chat.texts(); len(texts) > 6 || !strings.HasSuffix(texts[len(texts)-1], "more, in tocsin.alarm_log") {
			t.Errorf("%d messages, the last %.200q", len(texts), texts[len(texts)-1])
		}
	}
}

func TestTestSinkReturnsTheAnswerOrFailsWithIt(t *testing.T) {
	t.Parallel()
	certificate, authority := loopbackCertificate()
	mail := startMail(t, certificate, true)
	hook := startHook(t, func(_ int, w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/right-hush" {
			w.WriteHeader(http.StatusNotFound)
		}
		fmt.Fprint(w, "this is ", r.URL.Path)
	})
	_, c := start(t)
	c.Exec(fmt.Sprintf(`CREATE SINK good TO WEBHOOK WITH (url = '%s/right-hush'); CREATE SINK bad TO SLACK WITH (url = '%[1]s/wrong-hush');
		CREATE SINK mail TO EMAIL WITH (url = 'smtps://plant:right-hush@%s', tls_ca = '%s', from = 'a@example.com', to = 'b@example.com', subject = '{{.event}}!');
		CREATE SINK spam TO EMAIL WITH (url = 'smtps://plant:right-hush@%[2]s', tls_ca = '%[3]s', from = 'a@example.com', to = 'b@example.com', subject = 'spam');
		CREATE SINK stranger TO EMAIL WITH (url = 'smtps://%[2]s', from = 'a@example.com', to = 'b@example.com')`, hook.URL, mail.addr, authority))
	host := hook.Listener.Addr().String()
	c.Expect("TEST SINK good", host+" answered 200 OK: this is ***")
	c.Exec("TEST SINK mail")
	await(t, mail.subjects, "firing!")
	for sink, want := range map[string]string{"bad": "404 Not Found: this is ***", "spam": "looks like spam", "stranger": "certificate"} {
		if e := c.Refused("TEST SINK " + sink); e.Code != "08006" || !strings.Contains(e.Message, want) {
			t.Errorf("%s: %v", sink, e)
		}
	}
	for sql, code := range map[string]string{
		"TEST SINK nobody": "42704",
		"CREATE SINK s TO WEBHOOK WHERE true WITH (url = '" + hook.URL + "')":        "42P17",
		"CREATE SINK s TO WEBHOOK WITH (url = '" + hook.URL + "', body = '{{')":      "42P17",
		"CREATE SINK s TO WEBHOOK WITH (url = '" + hook.URL + "', headers = 'hush')": "42P17",
		"CREATE SINK s TO PAGERDUTY WITH (url = '" + hook.URL + "')":                 "42P17",
	} {
		if e := c.Refused(sql); e.Code != code {
			t.Errorf("%s: %v", sql, e)
		}
	}
}

func TestARefusedRowIsSetAsideAndLaterOnesGoOut(t *testing.T) {
	t.Parallel()
	var picky *hook
	picky = startHook(t, func(n int, w http.ResponseWriter, _ *http.Request) {
		if strings.Contains(picky.seen()[n].body, "13") {
			http.Error(w, "unlucky", http.StatusBadRequest)
		}
	})
	locked := startHook(t, func(_ int, w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) })
	_, c := start(t)
	c.Exec(fmt.Sprintf(`CREATE TABLE events (n int);
		CREATE SINK picky ON events TO WEBHOOK WHERE n > 0 WITH (url = '%s', on_reject = 'skip', batch_size = 10);
		CREATE SINK locked ON events TO WEBHOOK WITH (url = '%s', on_reject = 'skip');
		INSERT INTO events VALUES (1), (-1), (13), (2), (3), (NULL)`, picky.URL, locked.URL))
	c.Await("SELECT name, status, lag, rejected FROM tocsin.jobs ORDER BY 1", "locked|failing|6|0", "picky|running|0|1")
	c.Expect("SELECT source, payload, reason LIKE '%unlucky' FROM tocsin.rejected", `picky|{"_offset": 2, "n": 13}|t`)
	taken := slices.DeleteFunc(picky.bodies(), func(body string) bool { return strings.Contains(body, "13") })
	await(t, func() []string { return taken }, `[{"_offset": 0, "n": 1}]`, `[{"_offset": 3, "n": 2}, {"_offset": 4, "n": 3}]`)
	c.Await("SELECT key, metric FROM tocsin.alarms WHERE metric = 'notifications undelivered'", `{"name": "picky"}|notifications undelivered`)

	// With another receiver, the sink goes on where it stood.
	mended := startHook(t, nil)
	c.Exec("CREATE OR REPLACE SINK locked ON events TO WEBHOOK WHERE n = 13 WITH (url = '" + mended.URL + "')")
	await(t, mended.bodies, `{"_offset": 2, "n": 13}`)
}

func TestASinksConditionOutlastsADroppedColumn(t *testing.T) {
	t.Parallel()
	hook := startHook(t, nil)
	_, c := start(t)
	c.Exec("CREATE TABLE events (a int, b int, c int); CREATE SINK k ON events TO WEBHOOK WHERE b = 1 WITH (url = '" + hook.URL + "')")
	c.Exec("INSERT INTO events VALUES (0, 1, 0)")
	c.Await("SELECT lag FROM tocsin.jobs", "0")
	c.Exec("ALTER TABLE events DROP COLUMN a")
	c.Exec("INSERT INTO events VALUES (0, 1), (1, 0)")
	await(t, hook.bodies, `{"_offset": 0, "a": 0, "b": 1, "c": 0}`, `{"_offset": 2, "b": 1, "c": 0}`)
}

func TestRequestsAreSignedKeyedAndHaveHeartbeats(t *testing.T) {
	t.Parallel()
	key, hook := []byte("a key of 24 bytes, at last"), startHook(t, nil)
	_, c := start(t)
	for _, stream := range []string{"one", "two"} {
		c.Exec(fmt.Sprintf(`CREATE TABLE %s (note text); CREATE SINK %[1]s_sink ON %[1]s TO WEBHOOK WITH (url = '%s', idempotency_key = 'unique', heartbeat = '1s',
			secret = 'whsec_%s', headers = 'Tags: hot, fire, X-Api-Key: hush-hush', content_type = 'application/x-www-form-urlencoded', body = 'text={{.note}}{{.event}}');
			INSERT INTO %[1]s VALUES ('a&b=c')`, stream, hook.URL, base64.StdEncoding.EncodeToString(key)))
	}
	keys := map[string]map[string]bool{"text=a%26b%3Dc": {}, "text=heartbeat": {}}
	await(t, func() []string {
		for _, r := range hook.seen() {
			mac, h := hmac.New(sha256.New, key), r.Header
			fmt.Fprint(mac, h.Get("webhook-id"), ".", h.Get("webhook-timestamp"), ".", r.body)
			if keys[r.body] == nil || h.Get("webhook-signature") != "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)) ||
				h.Get("Tags") != "hot, fire" || h.Get("X-Api-Key") != "hush-hush" || h.Get("Content-Type") != "application/x-www-form-urlencoded" {
				t.Fatalf("%v %s", h, r.body)
			}
			keys[r.body][h.Get("Idempotency-Key")] = true
		}
		return []string{fmt.Sprint(len(keys["text=a%26b%3Dc"]), len(keys["text=heartbeat"]) >= 4)}
	}, "2 true")
	c.Expect("SELECT count(*) FROM tocsin.jobs WHERE definition ~ 'hush|whsec'", "0")
}

func TestAlertmanagerHasAnAlertWhileAnyEngineFiresIt(t *testing.T) {
	t.Parallel()
	manager := startAlertmanager(t)
	s, c := start(t)
	for _, name := range []string{"a", "b", "c"} {
		c.Exec(fmt.Sprintf(`CREATE TABLE %s (k int, ts timestamptz DEFAULT now(), v int);
			CREATE ANOMALY ENGINE e%[1]s ON %[1]s INTO o TIME ts KEY (k) METRICS (v > 5 AS 'hot') WITH (emit = 'changes')`, name))
	}
	c.Exec("CREATE SINK m ON o TO ALERTMANAGER WITH (url = '" + manager.url + "', resend = '1 hour')")
	for _, step := range []string{
		"INSERT INTO a (k, v) VALUES (1, 9); INSERT INTO b (k, v) VALUES (1, 9); INSERT INTO c (k, v) VALUES (1, 9)",
		"INSERT INTO a (k, v) VALUES (1, 1)", "DROP ENGINE eb",
	} {
		c.Exec(step)
		c.Await("SELECT lag FROM tocsin.jobs", "0")
		if got := fmt.Sprint(manager.firing()); got != "[map[alertname:hot k:1 stream:o]]" {
			t.Fatalf("after %s, Alertmanager has %s", step, got)
		}
		if strings.HasSuffix(step, "1)") {
			c = s.Crash(t, 0)
		}
	}
	c.Exec("INSERT INTO c (k, v) VALUES (1, 1)")
	await(t, manager.firing)
}

// shifted stands before an Alertmanager, and makes its clock seem ahead by so much.
func shifted(t *testing.T, manager alertmanager, ahead time.Duration) string {
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var alerts []map[string]any
		err := json.NewDecoder(r.Body).Decode(&alerts)
		for _, a := range alerts {
			for _, field := range []string{"startsAt", "endsAt"} {
				at, _ := time.Parse(time.RFC3339, fmt.Sprint(a[field]))
				a[field] = at.Add(-ahead)
			}
		}
		body, _ := json.Marshal(alerts)
		answer, failed := http.Post(manager.url+r.URL.Path, "application/json", bytes.NewReader(body))
		if err != nil || failed != nil {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		defer answer.Body.Close()
		w.Header().Set("Date", time.Now().Add(ahead).UTC().Format(http.TimeFormat))
		w.WriteHeader(answer.StatusCode)
		_, _ = io.Copy(w, answer.Body)
	}))
	t.Cleanup(s.Close)
	return s.URL
}

func TestAlertmanagerHearsOfAnAlarmAndItsEndWhateverItsClock(t *testing.T) {
	t.Parallel()
	manager := startAlertmanager(t)
	s, c := start(t)
	c.Exec(plantSQL + fmt.Sprintf(`CREATE SINK early TO ALERTMANAGER WITH (url = '%s', labels = 'clock=ahead', resend = '10 minutes');
		CREATE SINK late TO ALERTMANAGER WITH (url = '%s', labels = 'clock=behind', resend = '10 minutes'); CREATE ROUTE r WHERE engine = 'plant' TO early, late;
		INSERT INTO sensor (site, celsius) VALUES ('north', 50)`, shifted(t, manager, time.Hour), shifted(t, manager, -time.Hour)))
	await(t, manager.firing,
		"map[alertname:hot clock:ahead engine:plant severity:major site:north]", "map[alertname:hot clock:behind engine:plant severity:major site:north]")
	s.Crash(t, 0).Exec("INSERT INTO sensor (site, celsius) VALUES ('north', 20)")
	await(t, manager.firing)
}

func TestTheKafkaSinkObeysItsTopicsLimit(t *testing.T) {
	t.Parallel()
	kafka := startKafka(t)
	topic := kafka.newTopic(1, "max.message.bytes=4000")
	_, c := start(t)
	c.Exec(fmt.Sprintf(`CREATE TABLE events (note text); CREATE SINK k ON events TO KAFKA WITH (%s, compression = 'none', on_reject = 'skip');
		INSERT INTO events SELECT repeat('x', CASE n WHEN 100 THEN 5000 ELSE 500 END) FROM generate_series(1, 100) n`, kafka.with(topic)))
	c.Await("SELECT lag, messages, rejected FROM tocsin.jobs", "0|100|1")
	if got := firsts(kafka.consume(topic, "%h")); len(got) != 99 {
		t.Errorf("the topic has %d rows", len(got))
	}
	c.Exec(fmt.Sprintf("CREATE OR REPLACE SINK k ON events TO KAFKA WITH (%s, compression = 'zstd'); INSERT INTO events VALUES (repeat('y', 500))", kafka.with(topic)))
	await(t, func() []string { return firsts(kafka.consume(topic, "%h"))[99:] }, "_offset=100")
}

// No broker at hand answers out of order, so this one is just enough of one that does.
func TestTheMQTTSinkTakesAcknowledgmentsInAnyOrder(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	_, c := start(t)
	c.Exec("CREATE TABLE events (site text); INSERT INTO events VALUES ('a'), (NULL), ('c')")
	c.Exec("CREATE SINK m ON events TO MQTT WITH (url = 'tcp://" + listener.Addr().String() + "', topic = 'out/{site}', offset = 0, timeout = '2 minutes')")
	conn, err := listener.Accept()
	must(t, err)
	defer conn.Close()
	var topics []string
	var answers []packets.Packet
	for len(topics) < 3 {
		p, err := packets.ReadPacket(conn)
		must(t, err)
		switch sent := p.Content.(type) {
		case *packets.Connect:
			_, err = (&packets.Connack{Properties: &packets.Properties{}}).WriteTo(conn)
			must(t, err)
		case *packets.Publish:
			topics, answers = append(topics, sent.Topic), append(answers, &packets.Puback{PacketID: sent.PacketID, Properties: &packets.Properties{}})
		}
	}
	for _, answer := range slices.Backward(answers) {
		_, err := answer.WriteTo(conn)
		must(t, err)
	}
	c.Await("SELECT lag, errors FROM tocsin.jobs", "0|0")
	await(t, func() []string { return topics }, "out/a", "out/null", "out/c")
}
