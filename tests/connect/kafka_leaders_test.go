package connect_test

import (
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
)

// Two brokers stand for a leader and the replica that takes over without its last records.
// Before 2.8 a topic has no id, so theirs pass for the same.
func TestKafkaLogTruncatedByANewLeader(t *testing.T) {
	t.Parallel()
	options := []kfake.Opt{kfake.MaxVersions(kversion.V2_7_0()), kfake.SeedTopics(1, "readings")}
	leader, successor := startFakeKafka(t, options...), startFakeKafka(t, options...)
	leader.produce("readings", 0, numbered(0, 10))
	successor.produce("readings", 0, numbered(0, 6))
	must(t, successor.fake.MoveTopicPartition("readings", 0, 0))
	successor.produce("readings", 0, numbered(100, 108))

	s, c := start(t)
	c.Exec(sensorSQL + "CREATE SOURCE s INTO sensor FROM KAFKA WITH (" + leader.with("readings") + ")")
	c.Await(countsSQL, "10|10")
	c = s.Crash(t, 0)
	c.Exec("CREATE OR REPLACE SOURCE s INTO sensor FROM KAFKA WITH (" + successor.with("readings") + ")")
	c.Await("SELECT max(deviceid) FROM sensor", "107")
	c.Expect(countsSQL, "18|18")
	health(c, "partition 0: a new leader has dropped offsets 6 to 9", "running|1|t")

	// Offsets say nothing of another topic.
	other := successor.newTopic(1)
	successor.produce(other, 0, numbered(200, 202))
	c.Exec("CREATE OR REPLACE SOURCE s INTO sensor FROM KAFKA WITH (" + successor.with(other) + ")")
	c.Await(countsSQL, "20|20")
	health(c, "", "running|0|t")
}

func TestKafkaPartitionWithNoLeader(t *testing.T) {
	t.Parallel()
	broker := startFakeKafka(t)
	topic := broker.newTopic(3)
	for partition := range 3 {
		broker.produce(topic, partition, numbered(partition, partition+1))
	}
	var elected atomic.Bool
	id, address := broker.fake.TopicInfo(topic).TopicID, broker.Addr().(*net.TCPAddr)
	broker.fake.ControlKey(kmsg.Metadata.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		broker.fake.KeepControl()
		response := request.ResponseKind().(*kmsg.MetadataResponse)
		response.Brokers = []kmsg.MetadataResponseBroker{{Host: address.IP.String(), Port: int32(address.Port)}}
		response.Topics = []kmsg.MetadataResponseTopic{{Topic: &topic, TopicID: id, Partitions: []kmsg.MetadataResponseTopicPartition{
			{Partition: 0}, {Partition: 1, Leader: -1, ErrorCode: kerr.LeaderNotAvailable.Code}, {Partition: 2},
		}}}
		return response, nil, !elected.Load()
	})
	_, c := start(t)
	c.Exec(sensorSQL + "CREATE SOURCE s INTO sensor FROM KAFKA WITH (" + broker.with(topic) + ")")
	c.Await("SELECT deviceid FROM sensor ORDER BY 1", "0", "2")
	c.Expect("SELECT status, last_error FROM tocsin.jobs", "failing|topic "+topic+": partition 1 waits: it has no leader")
	elected.Store(true)
	c.Await("SELECT deviceid FROM sensor ORDER BY 1", "0", "1", "2")
	c.Await("SELECT status, lag FROM tocsin.jobs", "running|0")
}

// The broker checks the client's first message, which RFC 7628 lays out.
func TestKafkaOAuth(t *testing.T) {
	t.Parallel()
	broker := startFakeKafka(t)
	topic := broker.newTopic(1)
	broker.produce(topic, 0, numbered(0, 1))
	broker.fake.ControlKey(kmsg.SASLHandshake.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		broker.fake.KeepControl()
		response := request.ResponseKind().(*kmsg.SASLHandshakeResponse)
		if request.(*kmsg.SASLHandshakeRequest).Mechanism != "OAUTHBEARER" {
			response.ErrorCode = kerr.UnsupportedSaslMechanism.Code
		}
		return response, nil, true
	})
	broker.fake.ControlKey(kmsg.SASLAuthenticate.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		broker.fake.KeepControl()
		response := request.ResponseKind().(*kmsg.SASLAuthenticateResponse)
		if string(request.(*kmsg.SASLAuthenticateRequest).SASLAuthBytes) != "n,,\x01auth=Bearer good-token\x01pool=p1\x01\x01" {
			response.ErrorCode = kerr.SaslAuthenticationFailed.Code
		}
		return response, nil, true
	})
	issuer := startHook(t, func(_ int, w http.ResponseWriter, r *http.Request) {
		if id, secret, _ := r.BasicAuth(); id != "plant-client" || secret != "hush-hush" {
			http.Error(w, "who?", http.StatusUnauthorized)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"access_token": "good-token", "token_type": "Bearer", "expires_in": 300}`)
	})
	s, c := start(t)
	c.Exec(sensorSQL)
	client := "token_url = '" + issuer.URL + "/token', scope = 'kafka', username = 'plant-client', password = "
	for name, login := range map[string]string{"fixed": "token = 'good-token'", "issued": client + "'hush-hush'", "stale": "token = 'old-token'", "unknown": client + "'hush-wrong'"} {
		c.Exec(fmt.Sprintf("CREATE SOURCE %s INTO sensor FROM KAFKA WITH (%s, timeout = '2 seconds', sasl = 'oauthbearer', sasl_extensions = 'pool=p1', %s)", name, broker.with(topic), login))
	}
	c.Await("SELECT name, status, messages FROM tocsin.jobs ORDER BY 1", "fixed|running|1", "issued|running|1", "stale|failing|0", "unknown|failing|0")
	c.Await("SELECT last_error LIKE '%no token from%401%' FROM tocsin.jobs WHERE name = 'unknown'", "t")
	if body := issuer.seen()[0].body; !strings.Contains(body, "grant_type=client_credentials") || !strings.Contains(body, "scope=kafka") {
		t.Errorf("the token was asked for with %s", body)
	}
	if shown := strings.Join(c.Rows("SELECT * FROM tocsin.jobs"), "\n") + s.Log(); strings.Contains(shown, "hush") || strings.Contains(shown, "-token") {
		t.Errorf("a secret shows in %s", shown)
	}
}
