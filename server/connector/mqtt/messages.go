package mqtt

import (
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/eclipse/paho.golang/packets"
)

const (
	// unacknowledged is how many messages the broker may send ahead.
	unacknowledged = 8192
	batchBytes     = 1 << 20
	// maxPreamble is room for a message's topic and properties.
	maxPreamble = 128 << 10
)

// Message is what is published.
type Message struct {
	Topic, Payload []byte
	// Size is the length of a received payload, of which Payload may be only the start.
	Size int
}

// inbox holds the messages of the last Receive.
type inbox struct {
	messages []Message
	bodies   []byte
	acks     []byte
}

// Subscribe asks for the messages that match filter. A session that had
// subscribed before is not sent the retained ones again. Receive reports a refusal.
func (c *Conn) Subscribe(filter string) error {
	return c.send(&packets.Subscribe{PacketID: 1, Properties: &packets.Properties{}, Subscriptions: []packets.SubOptions{
		{Topic: filter, QoS: 1, RetainHandling: packets.RetainSendOnSubscribeIfNew},
	}})
}

// Receive waits for the broker, and returns the messages that have arrived,
// which may be none. They are valid until the next call. Payloads of up to
// limit bytes are whole.
func (c *Conn) Receive(limit int) ([]Message, error) {
	c.messages, c.bodies = c.messages[:0], c.bodies[:0]
	for more := true; more; more = c.in.Buffered() > 0 && len(c.bodies) < batchBytes {
		first, length, rest, err := c.header()
		if err != nil {
			return nil, err
		}
		if first>>4 == packets.PUBLISH {
			err = c.message(first, length, rest, limit)
		} else {
			err = c.checkSubscription()
		}
		if err != nil {
			return nil, err
		}
	}
	return c.messages, nil
}

func (c *Conn) checkSubscription() error {
	p, err := c.control()
	ack, ok := p.(*packets.Suback)
	switch {
	case !ok:
		return err
	case len(ack.Reasons) != 1:
		return errMalformed
	case ack.Reasons[0] >= firstFailure:
		return refusal("the subscription", ack.Reasons[0], ack.Reason(0))
	case ack.Reasons[0] == packets.SubackGrantedQoS0:
		return errors.New("the broker does not grant QoS 1")
	}
	return nil
}

func (c *Conn) message(first byte, length, rest, limit int) error {
	_, _ = c.in.Discard(length) // header has seen these
	start, kept := len(c.bodies), min(rest, limit+maxPreamble)
	c.bodies = slices.Grow(c.bodies, kept)[:start+kept]
	body := c.bodies[start:]
	if _, err := io.ReadFull(c.in, body); err != nil {
		return err
	}
	if _, err := c.in.Discard(rest - kept); err != nil {
		return err
	}
	if len(body) < 2 {
		return errMalformed
	}
	qos, afterTopic := int(first>>1&3), 2+int(binary.BigEndian.Uint16(body))
	afterID := afterTopic + 2*qos
	if qos > 1 || afterID >= len(body) {
		return errMalformed
	}
	properties, n := binary.Uvarint(body[afterID:])
	if n <= 0 || properties > uint64(rest-afterID-n) {
		return errMalformed
	}
	payload := afterID + n + int(properties)
	m := Message{Topic: body[2:afterTopic], Payload: body[min(payload, kept):], Size: rest - payload}
	if kept < rest {
		m.Size = max(m.Size, rest-maxPreamble) // outsize properties count too
	}
	c.messages = append(c.messages, m)
	if qos == 1 {
		c.acks = append(c.acks, packets.PUBACK<<4, 2, body[afterTopic], body[afterTopic+1])
	}
	return nil
}

// Acknowledge lets the broker forget every message received so far.
func (c *Conn) Acknowledge() error {
	acks := c.acks
	if c.acks = acks[:0]; len(acks) == 0 {
		return nil
	}
	return c.write(acks)
}
