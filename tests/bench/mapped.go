package main

import (
	"bytes"
	"cmp"

	"github.com/twmb/franz-go/pkg/kfake"
)

// nestedMessages has the values of jsonMessages, two of them a level down.
func nestedMessages(rows []reading) [][]byte {
	messages := jsonMessages(rows)
	for i, m := range messages {
		m = bytes.Replace(m, []byte(`"deviceid":`), []byte(`"device":{"id":`), 1)
		m = bytes.Replace(m, []byte(`,"ts":`), []byte(`},"at":`), 1)
		messages[i] = append(bytes.Replace(m, []byte(`"temperature":`), []byte(`"data":{"temperature":`), 1), '}')
	}
	return messages
}

// mappedSource sets a source with COLUMNS against one that takes the same rows by their names.
func (b *bench) mappedSource() ([]result, error) {
	broker, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "flat", "nested"))
	if err != nil {
		return nil, err
	}
	defer broker.Close()
	addr, rows := broker.ListenAddrs()[0], b.standardRows(2_000_000)
	if err := cmp.Or(b.produce(addr, "flat", rows, jsonMessages), b.produce(addr, "nested", rows, nestedMessages)); err != nil {
		return nil, err
	}
	want := newPlainLoop(standard).apply(rows)
	source := func(topic, clauses string) func() (float64, error) {
		return using(b.tocsinWith(standard), func(d *database) (float64, error) {
			create := "CREATE SOURCE s INTO sensor FROM KAFKA " + clauses + " WITH (topic = '" + topic + "', brokers = '" + addr + "')"
			took, err := seconds(func() error { return cmp.Or(d.exec(create), d.awaitRows(len(rows))) })
			return float64(len(rows)) / took, cmp.Or(err, d.check(len(rows), want))
		})
	}
	r := result{
		measure: "from Kafka, " + count(len(rows)) + " nested JSON messages through `COLUMNS`", unit: "rows/s",
		against: "flat messages", target: target{least: 0.7},
	}
	return r.sampled(b.fewRuns(), source("nested", "COLUMNS (deviceid = '$.device.id', ts = '$.at', temperature = '$.data.temperature')"), source("flat", ""))
}
