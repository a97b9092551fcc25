// Package connect_test drives sources and sinks through SQL, against real
// brokers and receivers on loopback. TOCSIN_TEST_KAFKA=HOST:PORT puts a real
// Kafka, on which the tests create topics, in the place of kfake.
package connect_test

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"tocsin/tests/child"
	"tocsin/tests/mosquitto"
	"tocsin/tests/need"
	"tocsin/tests/server"
)

const sensorSQL = "CREATE TABLE sensor (deviceid int, ts timestamp(0), temperature real);"

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// await repeats look until it gives want.
func await(t *testing.T, look func() []string, want ...string) {
	t.Helper()
	for deadline := time.Now().Add(server.Patience); ; time.Sleep(50 * time.Millisecond) {
		diff := server.Diff(look(), want)
		if diff == "" {
			return
		} else if time.Now().After(deadline) {
			t.Fatal(diff)
		}
	}
}

func start(t *testing.T) (*server.Server, *server.Conn) {
	s := server.Start(t, server.Options{})
	return s, s.Connect(t)
}

func command(t *testing.T, program string, args ...string) *exec.Cmd {
	return exec.CommandContext(t.Context(), need.Tool(t, program), args...)
}

func run(t *testing.T, input, program string, args ...string) string {
	t.Helper()
	cmd := command(t, program, args...)
	var complaints strings.Builder
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), &complaints
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", program, err, &complaints)
	}
	return string(out)
}

func lines(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == '\n' })
}

// numbered returns the messages from one number up to another, each with its number as its device.
func numbered(from, to int) string {
	var b strings.Builder
	for i := from; i < to; i++ {
		fmt.Fprintf(&b, `{"deviceid": %d, "ts": "2024-01-01T00:00:00", "temperature": 20}`+"\n", i)
	}
	return b.String()
}

// A cutter is a listener whose connections can be cut.
type cutter struct {
	net.Listener
	mu    sync.Mutex
	conns []net.Conn
}

func (c *cutter) Accept() (net.Conn, error) {
	conn, err := c.Listener.Accept()
	if err == nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.conns = append(c.conns, conn)
	}
	return conn, err
}

func (c *cutter) cut() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, conn := range c.conns {
		conn.Close()
	}
	c.conns = nil
}

// relay passes connections on to an address.
func relay(t *testing.T, to string) *cutter {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	return relayFrom(t, listener, to)
}

func relayFrom(t *testing.T, listener net.Listener, to string) *cutter {
	c := &cutter{Listener: listener}
	t.Cleanup(func() { c.Close(); c.cut() })
	pass := func(to, from net.Conn) { _, _ = io.Copy(to, from); to.Close(); from.Close() }
	go func() {
		for near, err := c.Accept(); err == nil; near, err = c.Accept() {
			if far, err := net.Dial("tcp", to); err == nil {
				go pass(far, near)
				go pass(near, far)
			}
		}
	}()
	return c
}

type mqttBroker struct {
	*mosquitto.Broker
	t *testing.T
	// login holds the further arguments of its clients.
	login []string
}

func startMQTT(t *testing.T, settings ...string) mqttBroker {
	if settings == nil {
		settings = []string{"allow_anonymous true"}
	}
	b, err := mosquitto.Launch(t.TempDir(), settings...)
	if errors.Is(err, mosquitto.ErrMissing) {
		need.Missing(t, "%v", err)
	}
	must(t, err)
	t.Cleanup(func() { b.Kill() })
	return mqttBroker{Broker: b, t: t}
}

func (b mqttBroker) args(topic string, more ...string) []string {
	return slices.Concat([]string{"-h", "127.0.0.1", "-p", strconv.Itoa(b.Port), "-q", "1", "-t", topic}, b.login, more)
}

// publish sends each line as a message.
func (b mqttBroker) publish(topic, messages string) {
	b.t.Helper()
	run(b.t, messages, "mosquitto_pub", b.args(topic, "-l")...)
}

type kafkaBroker struct {
	t    *testing.T
	addr string
	// fake and cutter are nil for a real Kafka.
	fake *kfake.Cluster
	*cutter
}

func startKafka(t *testing.T) kafkaBroker {
	if addr := os.Getenv("TOCSIN_TEST_KAFKA"); addr != "" {
		return kafkaBroker{t: t, addr: addr}
	}
	return startFakeKafka(t)
}

func startFakeKafka(t *testing.T, options ...kfake.Opt) kafkaBroker {
	b := kafkaBroker{t: t, cutter: &cutter{}}
	var err error
	b.fake, err = kfake.NewCluster(append(options, kfake.NumBrokers(1), kfake.ListenFn(func(network, _ string) (_ net.Listener, err error) {
		b.Listener, err = net.Listen(network, "127.0.0.1:0")
		return b.cutter, err
	}))...)
	must(t, err)
	t.Cleanup(b.fake.Close)
	b.addr = b.fake.ListenAddrs()[0]
	return b
}

func (b kafkaBroker) client(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(b.addr))...)
	must(b.t, err)
	b.t.Cleanup(client.Close)
	return client
}

func (b kafkaBroker) newTopic(partitions int32, settings ...string) string {
	name, request := "tocsin-test-"+rand.Text(), kmsg.NewPtrCreateTopicsRequest()
	request.Topics = []kmsg.CreateTopicsRequestTopic{{Topic: name, NumPartitions: partitions, ReplicationFactor: 1}}
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		request.Topics[0].Configs = append(request.Topics[0].Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: &value})
	}
	response, err := request.RequestWith(b.t.Context(), b.client())
	if err != nil || response.Topics[0].ErrorCode != 0 {
		b.t.Fatalf("cannot create a topic: %v %+v", err, response)
	}
	return name
}

func (b kafkaBroker) with(topic string) string {
	return fmt.Sprintf("brokers = '%s', topic = '%s'", b.addr, topic)
}

// produce sends each line as a record.
func (b kafkaBroker) produce(topic string, partition int, records string) {
	b.t.Helper()
	run(b.t, records, "kcat", "-P", "-b", b.addr, "-t", topic, "-p", strconv.Itoa(partition))
}

func (b kafkaBroker) consume(topic, format string) []string {
	b.t.Helper()
	return lines(run(b.t, "", "kcat", "-C", "-b", b.addr, "-t", topic, "-o", "beginning", "-e", "-q", "-f", format+"\n"))
}

// A hook is a webhook that records its requests.
type hook struct {
	*httptest.Server
	mu       sync.Mutex
	requests []request
}

type request struct {
	*http.Request
	body string
	at   time.Time
}

// newHook returns one that is not started yet. answer, unless nil, gets each request and its number.
func newHook(t *testing.T, answer func(n int, w http.ResponseWriter, r *http.Request)) *hook {
	h := &hook{}
	h.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		h.mu.Lock()
		n := len(h.requests)
		h.requests = append(h.requests, request{r, string(body), time.Now()})
		h.mu.Unlock()
		if answer != nil {
			answer(n, w, r)
		}
	}))
	t.Cleanup(h.Close)
	return h
}

func startHook(t *testing.T, answer func(int, http.ResponseWriter, *http.Request)) *hook {
	h := newHook(t, answer)
	h.Start()
	return h
}

func (h *hook) seen() []request {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.requests)
}

// bodies leaves out a request that repeats the one before, as a sink may.
func (h *hook) bodies() (bodies []string) {
	for _, r := range h.seen() {
		bodies = append(bodies, r.body)
	}
	return slices.Compact(bodies)
}

type alertmanager struct {
	t   *testing.T
	url string
}

func startAlertmanager(t *testing.T) alertmanager {
	program, dir := need.Tool(t, "prometheus-alertmanager"), t.TempDir()
	must(t, os.WriteFile(dir+"/config.yml", []byte("route: {receiver: nobody}\nreceivers: [{name: nobody}]\n"), 0o600))
	port, err := child.FreePort()
	must(t, err)
	addr := fmt.Sprintf("127.0.0.1:%d", port)
	p, err := child.Start(exec.Command(program, "--config.file="+dir+"/config.yml", "--storage.path="+dir,
		"--web.listen-address="+addr, "--cluster.listen-address="), syscall.SIGKILL)
	must(t, err)
	t.Cleanup(p.Kill)
	m := alertmanager{t, "http://" + addr}
	must(t, p.Await(server.Patience, func() bool { _, err := m.alerts(); return err == nil }))
	return m
}

type shownAlert struct {
	Labels, Annotations map[string]string
	EndsAt              time.Time
}

func (m alertmanager) alerts() (alerts []shownAlert, err error) {
	response, err := http.Get(m.url + "/api/v2/alerts")
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	err = json.NewDecoder(response.Body).Decode(&alerts)
	return alerts, err
}

// firing returns the labels of each alert that has not ended.
func (m alertmanager) firing() (labels []string) {
	alerts, err := m.alerts()
	must(m.t, err)
	for _, a := range alerts {
		labels = append(labels, fmt.Sprint(a.Labels))
	}
	slices.Sort(labels)
	return labels
}
