package connector

import (
	"cmp"
	"net"

	"tocsin/server/connector/mqtt"
)

// MQTT reads the options that name the broker and the topic, and that log in.
// named has the places of the columns in the topic.
func (d *Definition) MQTT(wildcards bool) (config mqtt.Config, topic mqtt.Pattern, named []int) {
	u := d.URL("tcp://localhost:1883", "tcp", "mqtt", "ssl", "tls", "mqtts")
	if u.RequestURI() != "/" {
		d.Refuse("url", "has more than a host and a port", "Give the topic and the password as options of their own.")
	}
	topic, err := mqtt.ParsePattern(d.Required("topic", "plant/{deviceid}/temp"), wildcards)
	if err != nil {
		d.Refuse("topic", "is not valid: "+err.Error(), "For example: topic = 'plant/{deviceid}/temp'.")
	}
	config = mqtt.Config{ClientID: cmp.Or(d.Text("client_id"), d.Job.Body), Timeout: d.Timeout()}
	config.Username, config.Password = d.Login(u)
	port := "1883"
	if config.TLS = d.TLS(u.Scheme != "tcp" && u.Scheme != "mqtt", "Start the URL with mqtts://."); config.TLS != nil {
		port = "8883"
	}
	config.Address = net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), port))
	return config, topic, d.Places("topic", topic.Names)
}
