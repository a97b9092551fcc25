package mqtt

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/eclipse/paho.golang/packets"
)

// ErrContent is in the error of a message that the broker will never take.
var ErrContent = errors.New("the message cannot be published")

// These reason codes refuse a message for its topic, its size or its payload.
var contentFailures = []byte{0x90, 0x95, 0x99}

// check refuses a message that the broker would answer by hanging up.
func (c *Conn) check(m Message) error {
	const overhead = 10 // of the header, the lengths and the packet's id
	if len(m.Topic) > maxTopic {
		return fmt.Errorf("%w: a topic may have at most %d bytes", ErrContent, maxTopic)
	}
	if most := c.broker.MaximumPacketSize; most != nil && len(m.Topic)+len(m.Payload)+overhead > int(*most) {
		return fmt.Errorf("%w: the broker takes at most %d bytes", ErrContent, *most)
	}
	return nil
}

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
		if err := c.check(m); err != nil && i == 0 {
			return 0, err
		} else if err != nil {
			messages = messages[:i]
			break
		}
		c.appendPublish(m, i+1)
	}
	if err := c.flush(); err != nil {
		return 0, err
	}
	return c.awaitAcknowledgments(len(messages))
}

// awaitAcknowledgments takes those of n messages in any order, and counts them from the first on.
func (c *Conn) awaitAcknowledgments(n int) (taken int, err error) {
	answers := make([]*packets.Puback, n)
	for deadline := time.Now().Add(c.timeout); taken < n; {
		if ack := answers[taken]; ack != nil && ack.ReasonCode >= firstFailure {
			err := refusal("a message", ack.ReasonCode, ack.Reason())
			if slices.Contains(contentFailures, ack.ReasonCode) {
				err = fmt.Errorf("%w: %w", ErrContent, err)
			}
			return taken, err
		} else if ack != nil {
			taken, deadline = taken+1, time.Now().Add(c.timeout)
			continue
		}
		if time.Now().After(deadline) {
			return taken, errors.New("the broker did not acknowledge a message in time")
		}
		p, err := c.control()
		if err != nil {
			return taken, err
		}
		if ack, ok := p.(*packets.Puback); ok && ack.PacketID >= 1 && int(ack.PacketID) <= n {
			answers[ack.PacketID-1] = ack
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
