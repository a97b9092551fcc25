package connect_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"tocsin/tests/server"
)

const countsSQL = "SELECT count(*), count(DISTINCT deviceid) FROM sensor"

func TestHotReadingReachesThePagers(t *testing.T) {
	t.Parallel()
	broker, manager, pager := startMQTT(t), startAlertmanager(t), startHook(t, nil)
	_, c := start(t)
	c.Exec(sensorSQL + fmt.Sprintf(`
		CREATE ANOMALY ENGINE plant ON sensor INTO warnings TIME ts KEY (deviceid) METRICS (temperature > 45 AS 'hot');
		CREATE SINK pager ON warnings TO WEBHOOK WITH (url = '%s');
		CREATE SINK manager ON warnings TO ALERTMANAGER WITH (url = '%s', labels = 'severity=page');
		CREATE SOURCE s INTO sensor FROM MQTT WITH (url = 'tcp://%s', topic = 'plant/{deviceid}/temp', epoch = 'ms')`,
		pager.URL, manager.url, broker.Addr()))
	must(t, broker.AwaitSubscriber("plant/+/temp"))
	broker.publish("plant/6/temp", `[{"TS": 1704067200000, "temperature": 20}, {"ts": 1704067201000, "temperature": 21}]`+"\n")
	broker.publish("plant/7/temp", `{"ts": "2024-01-01T00:00:02Z", "Temperature": 46.5, "battery": {"volts": 3}}`+"\n")

	await(t, pager.bodies, `{"_offset": 0, "ts": "2024-01-01T00:00:02", "deviceid": 7, "type": 0, "metric": "hot", `+
		`"state": "firing", "since": "2024-01-01T00:00:02", "evidence": {"temperature": 46.5}}`)
	if header := pager.seen()[0].Header; header.Get("Idempotency-Key") != "0" || header.Get("Content-Type") != "application/json" {
		t.Errorf("headers: %v", header)
	}
	await(t, manager.firing, "map[alertname:hot deviceid:7 severity:page stream:warnings]")
	c.Expect("SELECT * FROM sensor", "6|2024-01-01 00:00:00|20", "6|2024-01-01 00:00:01|21", "7|2024-01-01 00:00:02|46.5")
	c.Await("SELECT name, kind, status, lag FROM tocsin.jobs ORDER BY name", "manager|sink|running|0", "pager|sink|running|0", "s|source|running|0")

	c.Exec("ALTER TABLE sensor ADD COLUMN note text")
	broker.publish("plant/8/temp", `{"ts": 1704067203000, "note": "new"}`+"\n")
	c.Await("SELECT * FROM sensor WHERE deviceid = 8", "8|2024-01-01 00:00:03|NULL|new")
	c.Exec("DROP SOURCE s; DROP SINK pager; DROP SINK manager")
	c.Expect("SELECT count(*) FROM tocsin.jobs", "0")
}

// harass feeds numbered messages, and after each lot cuts the connections or
// kills the server, at a different moment of its work. It returns their count.
func harass(t *testing.T, s *server.Server, each int, send func(messages string), cut func()) int {
	const rounds = 8
	c := s.Connect(t)
	for round := range rounds {
		sent := make(chan struct{})
		go func() { defer close(sent); send(numbered(round*each, (round+1)*each)) }()
		c.Await(fmt.Sprintf("SELECT count(*) > 0 FROM sensor WHERE deviceid >= %d", round*each), "t")
		time.Sleep(time.Duration(round) * time.Millisecond)
		if round%2 == 0 {
			c = s.Crash(t, 0)
		} else {
			<-sent
			cut()
		}
		<-sent
	}
	return rounds * each
}

func TestKafkaRowsArriveExactlyOnce(t *testing.T) {
	t.Parallel()
	broker := startKafka(t)
	topic := broker.newTopic(3)
	producer := broker.client(kgo.DefaultProduceTopic(topic), kgo.RecordPartitioner(kgo.RoundRobinPartitioner()))
	s, c := start(t)
	c.Exec(sensorSQL + "CREATE SOURCE s INTO sensor FROM KAFKA WITH (" + broker.with(topic) + ")")
	n := harass(t, s, 10_000, func(messages string) {
		for some := range slices.Chunk(lines(messages), 200) {
			var records []*kgo.Record
			for _, line := range some {
				records = append(records, kgo.StringRecord(line))
			}
			if err := producer.ProduceSync(t.Context(), records...).FirstErr(); err != nil {
				t.Error(err)
			}
			time.Sleep(5 * time.Millisecond)
		}
	}, func() {
		if broker.cutter != nil {
			broker.cut()
		}
	})
	for partition := range 3 {
		broker.produce(topic, partition, numbered(n+partition, n+partition+1))
	}
	c = s.Connect(t)
	c.Await(fmt.Sprint("SELECT count(DISTINCT deviceid) FROM sensor WHERE deviceid >= ", n), "3")
	c.Expect(countsSQL, fmt.Sprintf("%d|%[1]d", n+3))
	c.Await("SELECT status, lag FROM tocsin.jobs", "running|0")
}

func TestNoMQTTMessageIsLost(t *testing.T) {
	t.Parallel()
	broker := startMQTT(t)
	link := relay(t, broker.Addr())
	s, c := start(t)
	c.Exec(sensorSQL + fmt.Sprintf("CREATE SOURCE s INTO sensor FROM MQTT WITH (url = 'tcp://%s', topic = 'readings')", link.Addr()))
	must(t, broker.AwaitSubscriber("readings"))
	n := harass(t, s, 2000, func(messages string) { broker.publish("readings", messages) }, link.cut)
	s.Kill()
	broker.publish("readings", numbered(n, n+100))
	must(t, s.Restart())
	s.Connect(t).Await("SELECT count(DISTINCT deviceid) FROM sensor", fmt.Sprint(n+100))
}

func TestMisfitsAreRejected(t *testing.T) {
	t.Parallel()
	mqtt, kafka := startMQTT(t), startKafka(t)
	topic := kafka.newTopic(1)
	_, c := start(t)
	c.Exec(sensorSQL + fmt.Sprintf(`CREATE SOURCE k INTO sensor FROM KAFKA WITH (%s, max_message = '1kB');
		CREATE SOURCE m INTO sensor FROM MQTT WITH (url = 'tcp://%s', topic = 'in/#', max_message = '1kB')`, kafka.with(topic), mqtt.Addr()))
	must(t, mqtt.AwaitSubscriber("in/#"))
	misfits := [][2]string{
		{`{"deviceid": 1, "ts": `, "malformed JSON"},
		{`{"deviceid": 1, "ts": "2024-01-01", "temperature": "warm"}`, `column "temperature": invalid input syntax for type real: "warm"`},
		{`{"deviceid": 1, "temperature": 20}`, `the time, "ts", is missing`},
		{`{"pad": "` + strings.Repeat("x", 300_000) + `"}`, "the message has 300011 bytes, and max_message is 1024"},
		{`[{"deviceid": 99, "ts": "2024-01-01"}, {"deviceid": "seven", "ts": "2024-01-01"}]`, `element 2: column "deviceid"`},
	}
	messages := numbered(0, 1)
	for i, m := range misfits {
		messages += m[0] + "\n" + numbered(i+1, i+2)
	}
	mqtt.publish("in/a", messages)
	kafka.produce(topic, 0, messages)
	c.Await(countsSQL, "12|6")
	for source, origin := range map[string]string{"k": "(partition 0, offset ", "m": "(topic in/a)"} {
		rejected := c.Rows("SELECT left(payload, 100), reason FROM tocsin.rejected WHERE source = '" + source + "'")
		if len(rejected) != len(misfits) {
			t.Fatalf("%s rejected %q", source, rejected)
		}
		for i, m := range misfits {
			if !strings.HasPrefix(rejected[i], fmt.Sprintf("%.100s|%s", m[0], m[1])) || !strings.Contains(rejected[i], origin) {
				t.Errorf("%s: got %s, want the reason %s", source, rejected[i], m[1])
			}
		}
	}
}

func TestKafkaLatestTransactionsAndNewPartitions(t *testing.T) {
	t.Parallel()
	broker := startKafka(t)
	topic := broker.newTopic(1)
	broker.produce(topic, 0, numbered(0, 5))
	s, c := start(t)
	c.Exec(sensorSQL + "CREATE SOURCE s INTO sensor FROM KAFKA WITH (start = 'latest', " + broker.with(topic) + ")")
	for n := 5; c.Value("SELECT count(*) FROM sensor") == "0"; n++ {
		broker.produce(topic, 0, numbered(n, n+1))
	}
	c.Expect("SELECT min(deviceid) >= 5 FROM sensor", "t")

	s.Kill()
	producer := broker.client(kgo.DefaultProduceTopic(topic), kgo.TransactionalID(topic))
	for device, outcome := range map[int]kgo.TransactionEndTry{10_000: kgo.TryAbort, 10_001: kgo.TryCommit} {
		must(t, producer.BeginTransaction())
		must(t, producer.ProduceSync(t.Context(), kgo.StringRecord(numbered(device, device+1))).FirstErr())
		must(t, producer.EndTransaction(t.Context(), outcome))
	}
	must(t, s.Restart())
	c = s.Connect(t)
	c.Await("SELECT deviceid FROM sensor WHERE deviceid >= 10000", "10001")

	request := kmsg.NewPtrCreatePartitionsRequest()
	request.Topics = []kmsg.CreatePartitionsRequestTopic{{Topic: topic, Count: 2}}
	_, err := request.RequestWith(t.Context(), broker.client())
	must(t, err)
	broker.produce(topic, 1, numbered(10_002, 10_003))
	c.Await("SELECT deviceid FROM sensor WHERE deviceid >= 10000", "10001", "10002")
	c.Await("SELECT status, lag FROM tocsin.jobs", "running|0")
	c.Expect("SELECT count(*) FROM tocsin.rejected", "0")
}

func TestKafkaLossIsReported(t *testing.T) {
	t.Parallel()
	broker := startFakeKafka(t)
	topic := broker.newTopic(1)
	broker.produce(topic, 0, numbered(0, 2))
	s, c := start(t)
	c.Exec(sensorSQL + "CREATE SOURCE s INTO sensor FROM KAFKA WITH (" + broker.with(topic) + ")")
	c.Await(countsSQL, "2|2")
	s.Kill()
	broker.produce(topic, 0, numbered(2, 6))
	must(t, broker.fake.DeleteRecords(topic, 0, 5))
	must(t, s.Restart())
	c = s.Connect(t)
	c.Await("SELECT deviceid FROM sensor", "0", "1", "5")
	c.Expect("SELECT last_error LIKE '%offsets 2 to 4 were deleted%' FROM tocsin.jobs", "t")

	must(t, broker.fake.DeleteTopic(topic))
	must(t, broker.fake.CreateTopic(topic, 1, nil))
	broker.produce(topic, 0, numbered(10, 20))
	c.Await(countsSQL, "13|13")
}

func TestShardsWriteOneNodesAlerts(t *testing.T) {
	t.Parallel()
	broker := startKafka(t)
	readings, alerts := broker.newTopic(4), broker.newTopic(2)
	var partitions [4]strings.Builder
	const devices, seconds = 20, 300
	for i := range devices * seconds {
		device := i % devices
		fmt.Fprintf(&partitions[device%4], `{"deviceid": %d, "ts": %d, "temperature": %d}`+"\n", device, 1704067200+7*device+i/devices, i*i%9973%48)
	}
	for i := range partitions {
		broker.produce(readings, i, partitions[i].String())
	}
	node := func(share string, rows int) *server.Conn {
		_, c := start(t)
		c.Exec(sensorSQL + fmt.Sprintf(`CREATE ANOMALY ENGINE plant ON sensor INTO warnings TIME ts KEY (deviceid) WINDOW 180 STEP 30
			METRICS (sum(temperature > 40) > 2 && sum(temperature > 30) > 3, temperature > avg(temperature) + 20, temperature > 45)
			WITH (origin = '2024-01-01');
			CREATE SOURCE s INTO sensor FROM KAFKA WITH (%s, partitions = '%s', epoch = 's')`, broker.with(readings), share))
		c.Await("SELECT count(*) FROM sensor", fmt.Sprint(rows))
		return c
	}
	for _, share := range []string{"0-1", "2, 3"} {
		c := node(share, devices*seconds/2)
		c.Exec("CREATE SINK k ON warnings TO KAFKA WITH (offset = 0, key = 'deviceid', " + broker.with(alerts) + ")")
		c.Await("SELECT lag FROM tocsin.jobs WHERE name = 'k'", "0")
	}
	whole := node("0-3", devices*seconds)
	whole.Expect("SELECT count(DISTINCT type) FROM warnings", "3")
	// The whole node's alerts are compared with the topic's, as a third reader gets them.
	whole.Exec(`CREATE TABLE merged (ts timestamp(0), deviceid int, type int, metric text, state text, since timestamp(0), evidence jsonb);
		CREATE SOURCE m INTO merged FROM KAFKA WITH (` + broker.with(alerts) + ")")
	whole.Await("SELECT * FROM merged ORDER BY deviceid, _offset", whole.Rows("SELECT * FROM warnings ORDER BY deviceid, _offset")...)
}
