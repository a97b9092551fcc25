package connector

import (
	"cmp"
	"maps"
	"math"
	"net"
	"slices"

	"tocsin/server/connector/mqtt"
)

var mqttSchemes = map[string]struct {
	port                 string
	encrypted, webSocket bool
}{
	"tcp": {port: "1883"}, "mqtt": {port: "1883"},
	"ssl": {port: "8883", encrypted: true}, "tls": {port: "8883", encrypted: true}, "mqtts": {port: "8883", encrypted: true},
	"ws": {port: "80", webSocket: true}, "wss": {port: "443", encrypted: true, webSocket: true},
}

// MQTT reads the options that name the broker and the topic, and that log in.
// named has the places of the columns in the topic.
func (d *Definition) MQTT(wildcards bool) (config mqtt.Config, topic mqtt.Pattern, named []int) {
	u := d.URL("tcp://localhost:1883", slices.Sorted(maps.Keys(mqttSchemes))...)
	scheme := mqttSchemes[u.Scheme]
	if u.RequestURI() != "/" && !scheme.webSocket {
		d.Refuse("url", "has more than a host and a port", "Give the topic and the password as options of their own.")
	}
	topic, err := mqtt.ParsePattern(d.Required("topic", "plant/{deviceid}/temp"), wildcards)
	if err != nil {
		d.Refuse("topic", "is not valid: "+err.Error(), "For example: topic = 'plant/{deviceid}/temp'.")
	}
	config = mqtt.Config{ClientID: cmp.Or(d.Text("client_id"), d.Job.Body), Timeout: d.Timeout()}
	config.Username, config.Password = d.Login(u)
	config.Version3 = d.Choice("protocol", "5", "3.1.1") == "3.1.1"
	config.TLS = d.TLS(scheme.encrypted, "Start the URL with mqtts:// or wss://.")
	if config.Address = net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), scheme.port)); scheme.webSocket {
		config.WebSocket = u.String()
	}
	if max(len(config.ClientID), len(config.Username), len(config.Password)) > math.MaxUint16 {
		d.Refuse("client_id", "or the user name or password is too long", "MQTT takes at most 65,535 bytes for each.")
	}
	return config, topic, d.Places("topic", topic.Names)
}
