package source

import (
	"bytes"
	"slices"
	"strings"
	"time"

	"tocsin/engine/jobs"
	"tocsin/server/connector"
	"tocsin/server/connector/mqtt"
	"tocsin/server/payload/sparkplug"
)

// sparkplugClient sends what a Sparkplug host has to say: requests for rebirths, and its own state.
type sparkplugClient struct {
	rebirth bool
	// id is empty unless the source is a primary host.
	id string

	host      *sparkplug.Host
	asked     sparkplug.Asked
	connected time.Time
	// announced is set while the broker has the host as online.
	announced bool
}

// readSparkplugClient returns nil if host is.
func readSparkplugClient(d *connector.Definition, host *sparkplug.Host) *sparkplugClient {
	rebirth := d.Choice("rebirth", "", "true", "false")
	c := &sparkplugClient{rebirth: rebirth != "false", id: d.Text("host_id")}
	if _, err := mqtt.ParsePattern(sparkplug.StateTopic(c.id), false); err != nil || strings.ContainsAny(c.id, "/{") {
		d.Refuse("host_id", "must be one plain level of a topic", "For example: host_id = 'tocsin'.")
	}
	if host != nil {
		return c
	}
	if rebirth+c.id != "" {
		d.Refuse("format", "must be 'sparkplug' for rebirth and host_id", "Add format = 'sparkplug', or leave those out.")
	}
	return nil
}

// start prepares for a connection, and returns its subscriptions and its will.
func (c *sparkplugClient) start(host *sparkplug.Host, run *jobs.Run, filters []string) ([]string, *mqtt.Message) {
	c.host, c.connected = host, time.Now()
	c.asked = run.Keep(func() any { return sparkplug.Asked{} }).(sparkplug.Asked)
	if host.Reconnected(); c.id == "" {
		return filters, nil
	}
	death := sparkplug.State(c.id, false, c.connected)
	return append(filters, string(death.Topic)), &mqtt.Message{Topic: death.Topic, Payload: death.Payload}
}

// hear takes out the messages that hosts have sent. The will of an earlier connection may
// come after this one's birth, which must then be repeated.
func (c *sparkplugClient) hear(messages []mqtt.Message) []mqtt.Message {
	return slices.DeleteFunc(messages, func(m mqtt.Message) bool {
		if string(m.Topic) == sparkplug.StateTopic(c.id) && bytes.Contains(m.Payload, []byte("false")) {
			c.announced = false
		}
		return sparkplug.FromHost(string(m.Topic))
	})
}

func (c *sparkplugClient) speak(conn *mqtt.Conn, now time.Time) error {
	if c.id != "" && !c.announced {
		birth := sparkplug.State(c.id, true, c.connected)
		if err := conn.Send(mqtt.Message{Topic: birth.Topic, Payload: birth.Payload, Retained: true}); err != nil {
			return err
		}
		c.announced = true
	}
	if !c.rebirth {
		return nil
	}
	for _, command := range c.host.Rebirths(c.asked, now) {
		if err := conn.Send(mqtt.Message{Topic: command.Topic, Payload: command.Payload}); err != nil {
			return err
		}
	}
	return nil
}
