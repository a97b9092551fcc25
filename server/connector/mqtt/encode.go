package mqtt

import (
	"bytes"
	"encoding/binary"
	"io"
	"slices"
	"time"

	"github.com/eclipse/paho.golang/packets"
)

// MQTT 3.1.1 is MQTT 5 without properties and reason codes. paho knows only the latter,
// so packets are written here, and those of 3.1.1 get an empty list of properties to be read.

func short(n int) []byte { return binary.BigEndian.AppendUint16(nil, uint16(n)) }

func counted[T string | []byte](text T) []byte { return append(short(len(text)), text...) }

// properties returns a list of properties, which must be shorter than 128 bytes.
func (c *Conn) properties(list ...byte) []byte {
	if c.config.Version3 {
		return nil
	}
	return append([]byte{byte(len(list))}, list...)
}

func sessionExpiry(d time.Duration) []byte {
	return binary.BigEndian.AppendUint32([]byte{packets.PropSessionExpiryInterval}, uint32(d/time.Second))
}

// appendPacket adds a packet to c.out.
func (c *Conn) appendPacket(kind, flags byte, parts ...[]byte) {
	length := 0
	for _, part := range parts {
		length += len(part)
	}
	c.out.Write(binary.AppendUvarint(append(c.out.AvailableBuffer(), kind<<4|flags), uint64(length)))
	for _, part := range parts {
		c.out.Write(part)
	}
}

// flush sends c.out, and empties it.
func (c *Conn) flush() error {
	defer c.out.Reset()
	return c.write(c.out.Bytes())
}

// The flags of CONNECT.
const (
	cleanStart   = 0x02
	retainedWill = 0x04 | 1<<3 | 0x20 // with QoS 1
	hasPassword  = 0x40
	hasUsername  = 0x80
)

func (c *Conn) appendConnect() {
	config, version, flags := c.config, byte(5), byte(0)
	if config.Version3 {
		version = 4
	}
	if config.Session == 0 {
		flags |= cleanStart
	}
	payload := counted(config.ClientID)
	if will := config.Will; will != nil {
		flags, payload = flags|retainedWill, slices.Concat(payload, c.properties(), counted(will.Topic), counted(will.Payload))
	}
	if config.Username != "" || config.Version3 && config.Password != "" {
		flags, payload = flags|hasUsername, append(payload, counted(config.Username)...)
	}
	if config.Password != "" {
		flags, payload = flags|hasPassword, append(payload, counted(config.Password)...)
	}
	properties := slices.Concat(sessionExpiry(config.Session), []byte{packets.PropReceiveMaximum}, short(unacknowledged))
	c.appendPacket(packets.CONNECT, 0, counted("MQTT"), []byte{version, flags}, short(int(keepAlive/time.Second)), c.properties(properties...), payload)
}

// The flags of PUBLISH.
const retained, atLeastOnce, duplicate = 1, 2, 8

// appendPublish adds a message to c.out, with QoS 1 unless id is 0.
func (c *Conn) appendPublish(m Message, id int) {
	var flags byte
	var packetID []byte
	if id != 0 {
		flags, packetID = atLeastOnce, short(id)
	}
	if m.Retained {
		flags |= retained
	}
	c.appendPacket(packets.PUBLISH, flags, counted(m.Topic), packetID, c.properties(), m.Payload)
}

// readPacket reads the packet whose header has been looked at.
func (c *Conn) readPacket(first byte, length, rest int) (*packets.ControlPacket, error) {
	kind := first >> 4
	// A broker that knows only 3.1.1 refuses MQTT 5 in its own terms.
	if bare := c.config.Version3 || kind == packets.CONNACK && rest == 2; !bare || rest < 2 ||
		kind != packets.CONNACK && kind != packets.SUBACK && kind != packets.UNSUBACK {
		return packets.ReadPacket(c.in)
	}
	whole := make([]byte, length+rest)
	if _, err := io.ReadFull(c.in, whole); err != nil {
		return nil, err
	}
	header := binary.AppendUvarint([]byte{first}, uint64(rest+1))
	return packets.ReadPacket(bytes.NewReader(slices.Concat(header, whole[length:length+2], []byte{0}, whole[length+2:])))
}
