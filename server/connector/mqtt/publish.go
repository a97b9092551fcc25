package mqtt

import (
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/eclipse/paho.golang/packets"
)

// Window is the most messages that one Publish takes.
func (c *Conn) Window() int {
	const most = 256
	if allowed := c.broker.ReceiveMaximum; allowed != nil {
		return min(most, max(1, int(*allowed)))
	}
	return most
}

// Publish sends messages in order, and returns how many from the first on the broker took.
func (c *Conn) Publish(messages []Message) (taken int, err error) {
	c.out.Reset()
	for i, m := range messages {
		if len(m.Topic) > maxTopic {
			return 0, fmt.Errorf("a topic may have at most %d bytes", maxTopic)
		}
		c.appendPublish(m, i+1)
	}
	if err := c.flush(); err != nil {
		return 0, err
	}
	for deadline := time.Now().Add(c.timeout); taken < len(messages); {
		p, err := c.control()
		ack, ok := p.(*packets.Puback)
		switch {
		case err != nil:
			return taken, err
		case !ok && time.Now().After(deadline):
			return taken, errors.New("the broker did not acknowledge a message in time")
		case !ok:
		case ack.ReasonCode >= firstFailure:
			return taken, refusal("a message", ack.ReasonCode, ack.Reason())
		case int(ack.PacketID) != taken+1:
			return taken, errors.New("the broker acknowledged messages out of order")
		default:
			taken, deadline = taken+1, time.Now().Add(c.timeout)
		}
	}
	return taken, nil
}

// Fill returns the topic with a value for each name. What would make a value
// more than one plain level, or what brokers refuse, is percent-encoded.
func (p Pattern) Fill(value func(name int) []byte) (topic []byte) {
	name := 0
	for i, level := range p.levels {
		if i > 0 {
			topic = append(topic, '/')
		}
		if !isName(level) {
			topic = append(topic, level...)
			continue
		}
		for _, r := range string(value(name)) {
			if strings.ContainsRune("/+#$%", r) || unicode.In(r, unicode.Cc, unicode.Noncharacter_Code_Point) {
				for _, b := range []byte(string(r)) {
					topic = fmt.Appendf(topic, "%%%02X", b)
				}
			} else {
				topic = append(topic, string(r)...)
			}
		}
		name++
	}
	return topic
}
