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
	// Publish numbers its packets from 1 up, and all else from lastID down.
	lastID = 1<<16 - 1
)

// Message is what is published.
type Message struct {
	Topic, Payload []byte
	// Size is the length of a received payload, of which Payload may be only the start.
	Size int
	// Retained is set on a message that the broker keeps for new subscribers.
	Retained bool
}

// inbox holds the messages of the last Receive.
type inbox struct {
	messages []Message
	bodies   []byte
	acks     []byte
	// awaited counts the changes to subscriptions that the broker has yet to confirm.
	awaited int
	// seenRetained is set if retained messages are repeats.
	seenRetained bool
}

// Subscribe asks for the messages that match filters, and ends those of the session's earlier
// subscriptions that are not among them. A session that had subscribed before is not given the
// retained messages again. Receive reports a refusal.
func (c *Conn) Subscribe(filters, earlier []string) error {
	const flags, onlyIfNew = 2, packets.RetainSendOnSubscribeIfNew << 4
	options := byte(1 | onlyIfNew)
	if c.config.Version3 {
		options, c.seenRetained = 1, c.Resumed && slices.Contains(earlier, filters[0])
	}
	for _, filter := range filters {
		c.awaited++
		c.appendPacket(packets.SUBSCRIBE, flags, short(lastID-c.awaited), c.properties(), counted(filter), []byte{options})
	}
	for _, filter := range earlier {
		if c.Resumed && !slices.Contains(filters, filter) {
			c.awaited++
			c.appendPacket(packets.UNSUBSCRIBE, flags, short(lastID-c.awaited), c.properties(), counted(filter))
		}
	}
	return c.flush()
}

// Subscribed reports whether Receive has seen the broker confirm all that Subscribe asked for.
func (c *Conn) Subscribed() bool { return c.awaited == 0 }

// Send publishes a message between calls of Receive, and waits for nothing. It has QoS 1 if it is retained, and else 0.
func (c *Conn) Send(m Message) error {
	id := 0
	if m.Retained {
		id = lastID
	}
	c.appendPublish(m, id)
	return c.flush()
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
			err = c.answer()
		}
		if err != nil {
			return nil, err
		}
	}
	return c.messages, nil
}

// answer reads a packet that is not a message.
func (c *Conn) answer() error {
	p, err := c.control()
	switch p := p.(type) {
	case *packets.Pubrel:
		c.acks = binary.BigEndian.AppendUint16(append(c.acks, packets.PUBCOMP<<4, 2), p.PacketID)
	case *packets.Puback:
		if p.ReasonCode >= firstFailure {
			return refusal("a message", p.ReasonCode, p.Reason())
		}
	case *packets.Unsuback:
		c.awaited-- // if the broker refuses, the old subscription's messages show as rejected
	case *packets.Suback:
		switch c.awaited--; {
		case len(p.Reasons) != 1:
			return errMalformed
		case p.Reasons[0] >= firstFailure:
			return refusal("the subscription", p.Reasons[0], p.Reason(0))
		case p.Reasons[0] == packets.SubackGrantedQoS0:
			return errors.New("the broker does not grant QoS 1")
		}
	}
	return err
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
	payload := afterTopic + 2*min(qos, 1)
	if qos > 2 || payload > len(body) {
		return errMalformed
	}
	if !c.config.Version3 {
		properties, n := binary.Uvarint(body[payload:])
		if n <= 0 || properties > uint64(rest-payload-n) {
			return errMalformed
		}
		payload += n + int(properties)
	}
	m := Message{Topic: body[2:afterTopic], Payload: body[min(payload, kept):], Size: rest - payload}
	if kept < rest {
		m.Size = max(m.Size, rest-maxPreamble) // outsize properties count too
	}
	if !c.seenRetained || first&(retained|duplicate) != retained {
		c.messages = append(c.messages, m)
	}
	// QoS 2 comes from a subscription that another client made in this session.
	if qos > 0 {
		c.acks = append(c.acks, [...]byte{1: packets.PUBACK, 2: packets.PUBREC}[qos]<<4, 2, body[afterTopic], body[afterTopic+1])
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
