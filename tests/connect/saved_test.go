package connect_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kversion"

	"tocsin/tests/saved"
	"tocsin/tests/server"
)

const (
	savedKafka, savedMQTT, savedPager, savedManager = "127.0.0.1:19541", "127.0.0.1:19542", "127.0.0.1:19543", "127.0.0.1:19544"

	savedJobs = sensorSQL + `
		CREATE ANOMALY ENGINE plant ON sensor INTO warnings TIME ts KEY (deviceid) METRICS (temperature = 20 AS 'mild');
		CREATE SINK pager ON warnings TO WEBHOOK WITH (url = 'http://` + savedPager + `/page', authorization = 'Bearer hush');
		CREATE SINK manager ON warnings TO ALERTMANAGER WITH (url = 'http://` + savedManager + `', labels = 'severity=page');
		CREATE SINK archive ON warnings TO KAFKA WITH (brokers = '` + savedKafka + `', topic = 'alerts', key = 'deviceid');
		CREATE SINK siren ON warnings TO MQTT WITH (url = 'tcp://` + savedMQTT + `', topic = 'alerts/{deviceid}');
		CREATE SOURCE history INTO sensor FROM KAFKA WITH (brokers = '` + savedKafka + `', topic = 'readings', partitions = '0-1');
		CREATE SOURCE live INTO sensor FROM MQTT WITH (url = 'tcp://` + savedMQTT + `', topic = 'plant/{deviceid}', epoch = 's')`
)

// savedPeers are new each time, at the addresses that the saved jobs name.
type savedPeers struct {
	kafka   kafkaBroker
	mqtt    mqttBroker
	pager   *hook
	manager alertmanager
}

func startSavedPeers(t *testing.T) savedPeers {
	// Before 2.8 a topic has no id, so one with the same records passes for the same.
	kafka := startFakeKafka(t, kfake.MaxVersions(kversion.V2_7_0()), kfake.SeedTopics(2, "readings"), kfake.SeedTopics(1, "alerts"))
	p := savedPeers{kafka, startMQTT(t), startHook(t, nil), startAlertmanager(t)}
	relayFrom(t, saved.Listen(t, savedKafka), p.kafka.addr)
	relayFrom(t, saved.Listen(t, savedMQTT), p.mqtt.Addr())
	relayFrom(t, saved.Listen(t, savedPager), p.pager.Listener.Addr().String())
	relayFrom(t, saved.Listen(t, savedManager), strings.TrimPrefix(p.manager.url, "http://"))
	kafka.produce("readings", 0, numbered(0, 2))
	kafka.produce("readings", 1, numbered(2, 3)+"not JSON\n"+numbered(3, 4))
	return p
}

// session waits for the MQTT source, and returns the name under which the broker keeps its messages.
func (p savedPeers) session(t *testing.T) string {
	must(t, p.mqtt.AwaitSubscriber("plant/+"))
	return regexp.MustCompile(`(\S+) 1 plant/\+\n`).FindStringSubmatch(p.mqtt.Output())[1]
}

func (p savedPeers) report(c *server.Conn, device int) {
	p.mqtt.publish(fmt.Sprint("plant/", device), `{"ts": 1704067200, "temperature": 20}`+"\n")
	c.Await("SELECT count(*) FROM warnings", fmt.Sprint(device+1))
	c.Await("SELECT count(*) FROM tocsin.jobs WHERE status = 'running' AND lag = 0", "6")
}

func TestJobsThatAnEarlierVersionSaved(t *testing.T) {
	saved.Regenerate(t, func(t *testing.T, dir string, end func(*server.Server)) {
		p := startSavedPeers(t)
		s := server.Start(t, server.Options{Dir: filepath.Join(dir, "data")})
		c := s.Connect(t)
		c.Exec(savedJobs)
		must(t, os.WriteFile(filepath.Join(dir, "session"), []byte(p.session(t)), 0o600))
		c.Await("SELECT count(*) FROM sensor", "4")
		p.report(c, 4)
		end(s)
	})
	t.Parallel()
	saved.Each(t, checkSavedJobs)
}

func checkSavedJobs(t *testing.T, unpack func(*testing.T) string) {
	dir, p := unpack(t), startSavedPeers(t)
	session, err := os.ReadFile(filepath.Join(dir, "session"))
	must(t, err)
	// A session that the broker keeps stands in for a subscriber that is always there.
	listen := func(until ...string) string {
		return run(t, "", "mosquitto_sub", p.mqtt.args("alerts/#", append(until, "-c", "-i", "siren", "-F", "%t")...)...)
	}
	listen("-E")
	p.kafka.produce("readings", 0, numbered(5, 6))

	c := server.Start(t, server.Options{Dir: filepath.Join(dir, "data")}).Connect(t)
	if now := p.session(t); now != string(session) {
		t.Errorf("the MQTT source was %s, and is now %s", session, now)
	}
	c.Await("SELECT max(deviceid) FROM sensor", "5")
	p.kafka.produce("readings", 1, numbered(6, 7))
	c.Await("SELECT max(deviceid) FROM sensor", "6")
	p.report(c, 7)

	// No source has read anything twice, and no sink has sent anything twice.
	c.Expect(countsSQL, "8|8")
	c.Expect("SELECT source, payload FROM tocsin.rejected", "history|not JSON")
	await(t, func() []string { return p.kafka.consume("alerts", "%k") }, "5", "6", "7")
	await(t, func() []string { return lines(listen("-C", "3")) }, "alerts/5", "alerts/6", "alerts/7")
	await(t, func() (pages []string) {
		for _, r := range p.pager.seen() {
			pages = append(pages, fmt.Sprint(r.URL, " ", r.Header.Get("Authorization"), " ", r.Header.Get("Idempotency-Key")))
		}
		return slices.Compact(pages)
	}, "/page Bearer hush 5", "/page Bearer hush 6", "/page Bearer hush 7")
	var firing []string
	for device := range 8 {
		firing = append(firing, fmt.Sprintf("map[alertname:mild deviceid:%d severity:page stream:warnings]", device))
	}
	await(t, p.manager.firing, firing...)
}
