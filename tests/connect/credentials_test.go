package connect_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
)

// selfSigned returns a certificate for 127.0.0.1 that serves as authority, server and client.
func selfSigned(t *testing.T) (certificate, key string, config *tls.Config) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "test"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, IsCA: true, BasicConstraintsValid: true,
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	must(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(private)
	must(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})),
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})),
		&tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}}}
}

func TestCredentialsWorkAndStayHidden(t *testing.T) {
	t.Parallel()
	certificate, key, config := selfSigned(t)
	dir := t.TempDir()
	must(t, os.WriteFile(dir+"/cert", []byte(certificate), 0o600))
	must(t, os.WriteFile(dir+"/key", []byte(key), 0o600))
	run(t, "", "mosquitto_passwd", "-b", "-c", dir+"/users", "plant", "right-hush")
	mqtt := startMQTT(t, "cafile "+dir+"/cert", "certfile "+dir+"/cert", "keyfile "+dir+"/key", "require_certificate true", "password_file "+dir+"/users")
	kafka := startFakeKafka(t, kfake.TLS(config.Clone()), kfake.EnableSASL(), kfake.SeedTopics(1, "t"), kfake.Superuser("PLAIN", "plant", "right-hush"),
		kfake.Superuser("SCRAM-SHA-256", "plant", "right-hush"), kfake.Superuser("SCRAM-SHA-512", "plant", "right-hush"))
	pager := newHook(t, func(_ int, w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "right-hush" {
			http.Error(w, fmt.Sprintf("%s %s %s %s", r.RequestURI, r.URL.Query().Get("token"), r.Header.Get("Authorization"), password), http.StatusForbidden)
		}
	})
	pager.TLS, pager.Config.ErrorLog = config.Clone(), slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	pager.StartTLS()

	// A row goes round by MQTT and Kafka to the webhook.
	s, c := start(t)
	expand := strings.NewReplacer("$mqtt", mqtt.Addr(), "$hook", pager.Listener.Addr().String(), "$ca", "tls_ca = '"+certificate+"'",
		"$pair", fmt.Sprintf("tls_cert = '%s', tls_key = '%s'", certificate, key), "$kafka", kafka.with("t")+", tls = true, username = 'plant'").Replace
	c.Exec(expand(`CREATE TABLE a (n int); CREATE TABLE b (n int); CREATE TABLE c (n int);
		CREATE SINK good1 ON a TO MQTT WITH (url = 'mqtts://plant:right-hush@$mqtt', topic = 't', $ca, $pair);
		CREATE SOURCE good2 INTO b FROM MQTT WITH (url = 'ssl://$mqtt', topic = 't', username = 'plant', password = 'right-hush', $ca, $pair);
		CREATE SINK good3 ON b TO KAFKA WITH ($kafka, $ca, sasl = 'plain', password = 'right-hush');
		CREATE SOURCE good4 INTO c FROM KAFKA WITH ($kafka, $ca, sasl = 'scram-sha-256', password = 'right-hush');
		CREATE SOURCE good5 INTO c FROM KAFKA WITH ($kafka, $ca, sasl = 'SCRAM-SHA-512', password = 'right-hush');
		CREATE SINK good6 ON c TO WEBHOOK WITH (url = 'https://plant:right-hush@$hook/path-hush', $ca);
		CREATE SOURCE bad1 INTO b FROM MQTT WITH (url = 'mqtts://plant:wrong-hush@$mqtt', topic = 't', $ca, $pair);
		CREATE SOURCE bad2 INTO c FROM KAFKA WITH ($kafka, $ca, sasl = 'plain', password = 'wrong-hush', timeout = '2s');
		CREATE SINK bad3 ON a TO KAFKA WITH ($kafka, sasl = 'plain', password = 'right-hush', timeout = '2s');
		CREATE SINK bad4 ON a TO WEBHOOK WITH (url = 'https://plant:wrong-hush@$hook/path-hush?token=query%2Fhush', $ca);
		CREATE SINK bad5 ON a TO WEBHOOK WITH (url = 'https://$hook/path-hush', authorization = 'Bearer token-hush');
		CREATE SINK bad6 ON a TO WEBHOOK WITH (url = 'https://$hook', authorization = 'Bearer token-hush', $ca)`))
	must(t, mqtt.AwaitSubscriber("t"))
	c.Exec("INSERT INTO a VALUES (7)")
	c.Await("SELECT count(*) >= 2, min(n) FROM c", "t|7")
	c.Await("SELECT lag FROM tocsin.jobs WHERE name = 'good6'", "0")
	for name, cause := range map[string]string{
		"bad1": "refused the connection", "bad2": "check the options", "bad3": "certificate", "bad4": "403", "bad5": "certificate", "bad6": "403",
	} {
		c.Await("SELECT status, last_error LIKE '%"+cause+"%' FROM tocsin.jobs WHERE name = '"+name+"'", "failing|t")
	}
	c.Expect("SELECT definition FROM tocsin.jobs WHERE name = 'good6'", expand("CREATE SINK good6 ON c TO WEBHOOK WITH (url = 'https://$hook/***', tls_ca = '***')"))
	shown := strings.Join(c.Rows("SELECT * FROM tocsin.jobs"), "\n") + s.Log()
	for _, secret := range []string{"hush", "PRIVATE", base64.StdEncoding.EncodeToString([]byte("plant:wrong-hush"))} {
		if strings.Contains(shown, secret) {
			t.Errorf("%s is shown in:\n%s", secret, shown)
		}
	}
}

func TestBadDefinitionsAreRefused(t *testing.T) {
	t.Parallel()
	addr := startHook(t, nil).Listener.Addr().String()
	_, c := start(t)
	c.Exec(sensorSQL + "CREATE TABLE devices (id int PRIMARY KEY)")
	const mqtt, kafka = "SOURCE s INTO sensor FROM MQTT WITH (url = 'tcp://$'", "SOURCE s INTO sensor FROM KAFKA WITH (brokers = '$', topic = 't'"
	for statement, want := range map[string]string{
		"SOURCE s INTO sensor FROM AMQP":                                      "0A000",
		"SOURCE s INTO censor FROM MQTT":                                      "42P01",
		"SOURCE s INTO devices FROM MQTT":                                     "42809",
		"SINK k ON sensor TO ALERTMANAGER WITH (url = 'http://$')":            "42804",
		"SINK k ON sensor TO WEBHOOK":                                         `42P17 option "url" is required`,
		"SINK k ON sensor TO WEBHOOK WITH (url = 'http://me:%hush@$')":        `42P17 option "url"`,
		"SINK k ON sensor TO WEBHOOK WITH (url = 'http://$', format = 'xml')": `42P17 option "format"`,
		"SINK k ON sensor TO MQTT WITH (url = 'tcp://$', topic = 'a/+')":      `42P17 option "topic"`,
		"SINK k ON sensor TO KAFKA WITH (brokers = 'me:hush@$', topic = 'a')": `42P17 option "brokers"`,
		mqtt + ", topik = 't')":                                               `42P17 MQTT sources have no option "topik"`,
		mqtt + ", topic = 'a/{device}')":                                      "42703",
		mqtt + ", topic = 'a/x{deviceid}')":                                   `42P17 option "topic"`,
		mqtt + ", topic = 'a/#/b')":                                           `42P17 option "topic"`,
		mqtt + ", topic = 't', tls_ca = 'hush')":                              `42P17 option "tls_ca"`,
		kafka + ", partitions = '3-1')":                                       `42P17 option "partitions"`,
		kafka + ", password = 'hush')":                                        `42P17 option "sasl"`,
		kafka + ", tls = true, tls_key = 'hush')":                             `42P17 option "tls_cert"`,
		kafka + ", max_message = '1TB')":                                      `42P17 option "max_message"`,
	} {
		e := c.Refused("CREATE " + strings.ReplaceAll(statement, "$", addr))
		if got := e.Code + " " + e.Message; !strings.HasPrefix(got, want) || e.Hint == "" || strings.Contains(got+e.Hint, "hush") {
			t.Errorf("%s\ngot %s (%s), want %s", statement, got, e.Hint, want)
		}
	}
	c.Expect("SELECT count(*) FROM tocsin.jobs", "0")
}
