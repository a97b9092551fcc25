package connect_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"

	"tocsin/tests/child"
	"tocsin/tests/server"
)

func TestJobsMoveWithTheLeader(t *testing.T) {
	t.Parallel()
	mqtt, kafka, pager := startMQTT(t), startKafka(t), startHook(t, nil)
	topic, nodes := kafka.newTopic(1), make([]*server.Server, 3)
	var peers []string
	for i := range nodes {
		port, err := child.FreePort()
		must(t, err)
		peers = append(peers, fmt.Sprintf("n%d=127.0.0.1:%d", i, port))
	}
	var started sync.WaitGroup
	for i := range nodes {
		flags := []string{"--node", fmt.Sprint("n", i), "--peers", strings.Join(peers, ","), "--raft-timeout=4s"}
		started.Go(func() { nodes[i] = server.Start(t, server.Options{Flags: flags}) })
	}
	if started.Wait(); t.Failed() {
		return
	}
	leader := func() (found *server.Server) {
		await(t, func() []string {
			for _, n := range nodes {
				if client, err := server.Dial(t.Context(), n.URL()+"&target_session_attrs=read-write"); err == nil {
					found = n
					client.Close(context.Background())
				}
			}
			return []string{fmt.Sprint(found != nil)}
		}, "true")
		return found
	}
	first := leader()
	c := first.Connect(t)
	c.Await("SELECT count(*) FROM tocsin.cluster WHERE role IN ('leader', 'follower')", "3")
	c.Exec(fmt.Sprintf(`CREATE TABLE heard (deviceid int); CREATE TABLE copied (deviceid int);
		CREATE SOURCE m INTO heard FROM MQTT WITH (url = 'tcp://%s', topic = 'in');
		CREATE SOURCE k INTO copied FROM KAFKA WITH (%s);
		CREATE SINK p ON copied TO WEBHOOK WITH (url = '%s')`, mqtt.Addr(), kafka.with(topic), pager.URL))
	must(t, mqtt.AwaitSubscriber("in"))
	send := func(from, to int) {
		mqtt.publish("in", numbered(from, to))
		kafka.produce(topic, 0, numbered(from, to))
	}
	send(0, 100)
	c.Await("SELECT count(*) > 0 FROM copied", "t")
	for _, n := range nodes {
		if n != first {
			n.Connect(t).Await("SELECT status, count(*) FROM tocsin.jobs GROUP BY 1", "standby|3")
		}
	}
	send(100, 200)
	first.Kill()
	send(200, 300)

	c = leader().Connect(t)
	c.Await("SELECT count(DISTINCT deviceid) FROM heard", "300")
	c.Await("SELECT count(*), count(DISTINCT deviceid) FROM copied", "300|300")
	var want []string
	for i := range 300 {
		want = append(want, fmt.Sprintf(`{"_offset": %d, "deviceid": %[1]d}`, i))
	}
	await(t, func() []string { return firsts(pager.bodies()) }, want...)
}
