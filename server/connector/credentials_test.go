package connector

import (
	"errors"
	"strings"
	"testing"

	"tocsin/engine/catalog"
)

func define(options map[string]string) *Definition {
	return &Definition{Job: &catalog.Job{Kind: catalog.Source, Options: options}, Table: &catalog.Table{}, shown: map[string]string{}}
}

func TestWebSocketURLKeepsItsSecrets(t *testing.T) {
	d := define(map[string]string{"url": "wss://plant:pass%2Fword@broker.test/mqtt?signature=0123456789", "topic": "t"})
	config, _, _ := d.MQTT(true)
	if err := d.check(); err != nil || config.WebSocket != "wss://broker.test/mqtt?signature=0123456789" || config.Password != "pass/word" || config.TLS == nil {
		t.Fatalf("%+v, %v", config, err)
	}
	if shown := d.shown["url"]; shown != "wss://broker.test/***" {
		t.Errorf("it is shown as %s", shown)
	}
	if err := d.secrets.scrub(errors.New("pass%2Fword,\npass/word and 0123456789")); err.Error() != "***, *** and ***" {
		t.Errorf("an error is shown as %v", err)
	}
}

func TestOAuthNeedsOneWayToAToken(t *testing.T) {
	for login, valid := range map[string]bool{
		"token": true, "token_url username password": true, "": false, "token_url": false, "token password": false, "token token_url username password": false,
	} {
		options := map[string]string{"brokers": "broker.test:9092", "topic": "t", "sasl": "oauthbearer"}
		for name := range strings.FieldsSeq(login) {
			options[name] = "https://login.test"
		}
		d := define(options)
		if d.Kafka(); (d.check() == nil) != valid {
			t.Errorf("with %q: %v", login, d.check())
		}
	}
}
