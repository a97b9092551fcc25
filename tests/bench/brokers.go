package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"tocsin/server/connector/mqtt"
	"tocsin/tests/mosquitto"
	"tocsin/tests/server"
)

// jsonMessages returns a message for each reading.
func jsonMessages(rows []reading) [][]byte {
	var s speller
	messages := make([][]byte, len(rows))
	for i, r := range rows {
		b := fmt.Appendf(make([]byte, 0, 72), `{"deviceid":%d,"ts":"%sZ","temperature":`, r.device, strings.Replace(s.time(r.second), " ", "T", 1))
		messages[i] = append(appendTemperature(b, r.temperature), '}')
	}
	return messages
}

// fromBroker sets the rate at which a new source catches up against that of PostgreSQL's
// CSV COPY. fill sees to it that the rows wait in a broker, and returns the source's statement.
func (b *bench) fromBroker(name string, least float64, rows []reading, fill func(*database) (string, error)) ([]result, error) {
	want, data := newPlainLoop(standard).apply(rows), standard.csv(rows)
	r := result{measure: "from " + name + ", " + count(len(rows)) + " JSON messages of one row", unit: "rows/s", target: target{least: least}}
	return b.versus(r, b.fewRuns(), func(d *database) (float64, error) {
		write := func() error { return d.copy("csv", data) }
		if d.tocsin != nil {
			create, err := fill(d)
			if err != nil {
				return 0, err
			}
			write = func() error { return cmp.Or(d.exec(create), d.awaitRows(len(rows))) }
		}
		took, err := seconds(write)
		return float64(len(rows)) / took, cmp.Or(err, d.check(len(rows), want))
	})
}

func (d *database) awaitRows(n int) error {
	for deadline := time.Now().Add(server.Patience); time.Now().Before(deadline); time.Sleep(25 * time.Millisecond) {
		if stored, err := d.number("SELECT rows FROM tocsin.tables WHERE name = 'sensor'"); err != nil || stored >= int64(n) {
			return err
		}
	}
	return errors.New("the source did not catch up")
}

func (b *bench) fromKafka() ([]result, error) {
	broker, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "readings"))
	if err != nil {
		return nil, err
	}
	defer broker.Close()
	addr, rows := broker.ListenAddrs()[0], b.standardRows(2_000_000)
	if err := b.produce(addr, "readings", rows, jsonMessages); err != nil {
		return nil, err
	}
	return b.fromBroker("Kafka", 0.5, rows, func(*database) (string, error) {
		return "CREATE SOURCE s INTO sensor FROM KAFKA WITH (topic = 'readings', brokers = '" + addr + "')", nil
	})
}

func (b *bench) produce(addr, topic string, rows []reading, spell func([]reading) [][]byte) error {
	producer, err := kgo.NewClient(kgo.SeedBrokers(addr), kgo.DefaultProduceTopic(topic))
	if err != nil {
		return err
	}
	defer producer.Close()
	for some := range slices.Chunk(rows, 10_000) {
		var records []*kgo.Record
		for _, message := range spell(some) {
			records = append(records, kgo.SliceRecord(message))
		}
		if err := producer.ProduceSync(b.ctx, records...).FirstErr(); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) fromMQTT() ([]result, error) {
	dir, err := os.MkdirTemp("", "tocsin-bench-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	broker, err := mosquitto.Launch(dir, "allow_anonymous true", "max_inflight_messages 256", "set_tcp_nodelay true")
	if err != nil {
		return nil, err
	}
	defer broker.Kill()
	rows, sample := b.standardRows(200_000), 0
	return b.fromBroker("MQTT", 0, rows, func(d *database) (string, error) {
		// A source with a client_id leaves its session behind, where the messages then wait.
		sample++
		topic := fmt.Sprint("readings", sample)
		create := fmt.Sprintf("CREATE SOURCE s INTO sensor FROM MQTT WITH (url = 'tcp://%s', topic = '%s', client_id = '%[2]s')", broker.Addr(), topic)
		if err := cmp.Or(d.exec(create), broker.AwaitSubscriber(topic), d.exec("DROP SOURCE s")); err != nil {
			return "", err
		}
		return create, b.publish(broker.Addr(), topic, rows)
	})
}

func (b *bench) publish(addr, topic string, rows []reading) error {
	conn, err := mqtt.Dial(b.ctx, mqtt.Config{Address: addr, ClientID: "fleet", Timeout: server.Patience})
	if err != nil {
		return err
	}
	defer conn.Close(false)
	for some := range slices.Chunk(jsonMessages(rows), conn.Window()) {
		var messages []mqtt.Message
		for _, payload := range some {
			messages = append(messages, mqtt.Message{Topic: []byte(topic), Payload: payload})
		}
		if _, err := conn.Publish(messages); err != nil {
			return err
		}
	}
	return nil
}
