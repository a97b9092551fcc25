package connect_test

import (
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/gorilla/websocket"

	"tocsin/tests/server"
)

func eachProtocol(t *testing.T, test func(t *testing.T, protocol string)) {
	t.Parallel()
	for _, version := range []string{"5", "3.1.1"} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			test(t, "protocol = '"+version+"'")
		})
	}
}

func (b mqttBroker) awaitLog(text string, times int) {
	b.t.Helper()
	must(b.t, b.Await(server.Patience, func() bool { return strings.Count(b.Output(), text) >= times }))
}

func TestResumedSession(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol string) {
		broker := startMQTT(t, "allow_anonymous true", "log_type unsubscribe")
		s, c := start(t)
		create := func(topic string) {
			c.Exec(fmt.Sprintf("CREATE SOURCE s INTO sensor FROM MQTT WITH (url = 'tcp://%s', client_id = 'x', topic = '%s', %s)", broker.Addr(), topic, protocol))
		}
		// Another client leaves a message with QoS 2 in the session.
		run(t, "", "mosquitto_sub", broker.args("plant/#", "-q", "2", "-c", "-i", "x", "-E")...)
		run(t, numbered(0, 30), "mosquitto_pub", broker.args("plant/1/temp", "-q", "2", "-l")...)
		c.Exec(sensorSQL)
		create("plant/#")
		c.Await(countsSQL, "30|30")
		must(t, broker.AwaitSubscriber("plant/#"))
		run(t, numbered(30, 31), "mosquitto_pub", broker.args("plant/2/temp", "-r", "-l")...)
		c.Await(countsSQL, "31|31")

		// With the same topic, what waited arrives, and what is retained does not come again.
		c.Exec("DROP SOURCE s")
		broker.publish("plant/1/temp", numbered(31, 32))
		create("plant/#")
		broker.awaitLog(" 1 plant/#\n", 2)
		broker.publish("plant/1/temp", numbered(32, 33))
		c.Await("SELECT max(deviceid) FROM sensor", "32")
		c.Expect("SELECT count(*) FROM sensor WHERE deviceid >= 30 GROUP BY deviceid", "1", "1", "1")

		c.Exec("DROP SOURCE s; TRUNCATE sensor")
		c = s.Crash(t, 0)
		create("plant/+/temp")
		broker.awaitLog(" x plant/#\n", 1)
		broker.publish("plant/1/temp", numbered(40, 41))
		broker.publish("plant/1/hum", numbered(41, 42))
		broker.publish("plant/1/temp", numbered(42, 43))
		c.Await("SELECT deviceid FROM sensor WHERE deviceid >= 40", "40", "42")
		c.Expect("SELECT count(*) FROM tocsin.rejected", "0")
		health(c, "", "running|0|t")
	})
}

func TestLostSessionIsReported(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol string) {
		broker := startMQTT(t)
		s, c := start(t)
		c.Exec(sensorSQL + fmt.Sprintf("CREATE SOURCE s INTO sensor FROM MQTT WITH (url = 'tcp://%s', topic = '$queue/r', %s)", broker.Addr(), protocol))
		broker.awaitLog(" 1 $queue/r\n", 1)
		c = s.Crash(t, 0)
		broker.awaitLog(" 1 $queue/r\n", 2)
		health(c, "", "running|0|t")

		s.Kill()
		broker.publish("$queue/r", numbered(0, 1))
		must(t, broker.Restart())
		must(t, s.Restart())
		c = s.Connect(t)
		broker.awaitLog(" 1 $queue/r\n", 1)
		broker.publish("$queue/r", numbered(1, 2))
		c.Await("SELECT deviceid FROM sensor", "1")
		health(c, "session was lost%messages may be missing", "running|1|t")
		if !strings.Contains(s.Log(), "session was lost") {
			t.Error("the log does not say so")
		}
	})
}

// webSocketsTo passes MQTT over WebSocket on to a broker, since Debian's Mosquitto is built without.
// It cuts the broker's bytes into frames anywhere, as the standard allows.
func webSocketsTo(broker mqttBroker) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/mqtt" || r.Header.Get("Sec-WebSocket-Protocol") != "mqtt" {
			http.NotFound(w, r)
			return
		}
		near, err := (&websocket.Upgrader{Subprotocols: []string{"mqtt"}}).Upgrade(w, r, nil)
		if err != nil {
			return
		}
		defer near.Close()
		far, err := net.Dial("tcp", broker.Addr())
		if err != nil {
			return
		}
		go func() {
			defer far.Close()
			for kind, frame, err := near.NextReader(); err == nil && kind == websocket.BinaryMessage; kind, frame, err = near.NextReader() {
				_, _ = io.Copy(far, frame)
			}
		}()
		for piece := make([]byte, 50); err == nil; {
			var n int
			if n, err = far.Read(piece); err == nil {
				err = near.WriteMessage(websocket.BinaryMessage, piece[:n])
			}
		}
	}
}

func TestWebSockets(t *testing.T) {
	t.Parallel()
	broker := startMQTT(t)
	plain, secure := httptest.NewServer(webSocketsTo(broker)), httptest.NewTLSServer(webSocketsTo(broker))
	t.Cleanup(plain.Close)
	t.Cleanup(secure.Close)
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw})
	_, c := start(t)
	c.Exec(sensorSQL + fmt.Sprintf(`CREATE TABLE copied (deviceid int, ts timestamp(0));
		CREATE SOURCE a INTO sensor FROM MQTT WITH (url = 'ws://%s/mqtt', topic = 'in');
		CREATE SOURCE b INTO copied FROM MQTT WITH (url = 'wss://%s/mqtt', topic = 'out', tls_ca = '%s', protocol = '3.1.1');
		CREATE SOURCE lost INTO copied FROM MQTT WITH (url = 'ws://%[1]s/wrong', topic = 'out');
		CREATE SINK k ON sensor TO MQTT WITH (url = 'ws://%[1]s/mqtt', topic = 'out', protocol = '3.1.1')`,
		plain.Listener.Addr(), secure.Listener.Addr(), authority))
	must(t, broker.AwaitSubscriber("in"))
	must(t, broker.AwaitSubscriber("out"))
	broker.publish("in", numbered(0, 500))
	c.Await("SELECT count(*), count(DISTINCT deviceid) FROM copied", "500|500")
	c.Await("SELECT name, last_error LIKE '%answered 404%' FROM tocsin.jobs WHERE errors > 0", "lost|t")
	c.Exec("DROP SOURCE a; DROP SOURCE b; DROP SINK k")
}
