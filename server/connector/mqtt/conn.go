// Package mqtt is an MQTT 5 connection that moves QoS 1 messages a batch at a
// time. It is built on paho's packets and not its client, which acknowledges on
// a timer and holds every message whole however large. It knows nothing of rows.
package mqtt

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/eclipse/paho.golang/packets"
)

const (
	keepAlive = 30 * time.Second
	// Reason codes from this one on are failures.
	firstFailure = 0x80
	// maxControlPacket bounds the packets that are not messages.
	maxControlPacket = 1 << 20
)

// Config says how to connect.
type Config struct {
	Address            string
	TLS                *tls.Config
	ClientID           string
	Username, Password string
	// Session is how long the broker keeps messages for an absent client. With 0 it keeps nothing.
	Session time.Duration
	// Timeout bounds connecting, writing, and the wait for an acknowledgement.
	Timeout time.Duration
}

// Conn belongs to one goroutine. After an error it can only be closed.
type Conn struct {
	socket  net.Conn
	in      *bufio.Reader
	timeout time.Duration
	// silence is how long a broker that answers pings can say nothing.
	silence time.Duration
	broker  packets.Properties
	out     bytes.Buffer
	inbox

	closed   chan struct{}
	watching sync.WaitGroup
}

// Dial connects and logs in. When ctx ends, so does every read.
func Dial(ctx context.Context, config Config) (*Conn, error) {
	dialer := &net.Dialer{Timeout: config.Timeout}
	dial := dialer.DialContext
	if config.TLS != nil {
		dial = (&tls.Dialer{NetDialer: dialer, Config: config.TLS}).DialContext
	}
	socket, err := dial(ctx, "tcp", config.Address)
	if err != nil {
		return nil, err
	}
	c := &Conn{socket: socket, timeout: config.Timeout, closed: make(chan struct{})}
	c.in = bufio.NewReaderSize(patientReader{ctx, c}, batchBytes)
	stop := context.AfterFunc(ctx, func() { socket.Close() })
	err = c.login(config)
	if stop(); err != nil {
		socket.Close()
		return nil, err
	}
	interval := keepAlive
	if seconds := c.broker.ServerKeepAlive; seconds != nil && *seconds > 0 {
		interval = min(interval, time.Duration(*seconds)*time.Second)
	}
	c.silence = interval + c.timeout
	c.watching.Go(func() { c.watch(ctx, interval/2) })
	return c, nil
}

// patientReader gives each read its own deadline, so a slow link is not taken for a dead one.
type patientReader struct {
	ctx  context.Context
	conn *Conn
}

func (r patientReader) Read(b []byte) (int, error) {
	if err := r.conn.socket.SetReadDeadline(time.Now().Add(cmp.Or(r.conn.silence, r.conn.timeout))); err != nil {
		return 0, err
	}
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := r.conn.socket.Read(b)
	if errors.Is(err, io.EOF) {
		err = errors.New("the broker closed the connection")
	}
	return n, err
}

func (c *Conn) login(config Config) error {
	hello := &packets.Connect{
		ProtocolName: "MQTT", ProtocolVersion: 5, ClientID: config.ClientID, CleanStart: config.Session == 0,
		Username: config.Username, UsernameFlag: config.Username != "",
		Password: []byte(config.Password), PasswordFlag: config.Password != "",
		KeepAlive: uint16(keepAlive / time.Second),
		Properties: &packets.Properties{
			SessionExpiryInterval: new(uint32(config.Session / time.Second)), ReceiveMaximum: new(uint16(unacknowledged)),
		},
	}
	if err := c.send(hello); err != nil {
		return err
	}
	answer, err := c.control()
	if err != nil {
		return fmt.Errorf("no answer in MQTT 5: %w", err)
	}
	ack, ok := answer.(*packets.Connack)
	switch {
	case !ok:
		return errors.New("no answer in MQTT 5")
	case ack.ReasonCode != packets.ConnackSuccess:
		return refusal("the connection", ack.ReasonCode, ack.Reason())
	}
	c.broker = *ack.Properties
	return nil
}

func refusal(what string, code byte, reason string) error {
	return fmt.Errorf("the broker refused %s with code 0x%02X: %s", what, code, reason)
}

// watch pings the broker, and interrupts a read when ctx ends.
func (c *Conn) watch(ctx context.Context, interval time.Duration) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			_ = c.write([]byte{packets.PINGREQ << 4, 0}) // the reader finds a broken connection
		case <-ctx.Done():
			_ = c.socket.SetDeadline(time.Now())
			return
		case <-c.closed:
			return
		}
	}
}

// write sends whole packets. The socket keeps concurrent writes apart.
func (c *Conn) write(b []byte) error {
	if err := c.socket.SetWriteDeadline(time.Now().Add(c.timeout)); err != nil {
		return err
	}
	_, err := c.socket.Write(b)
	return err
}

func (c *Conn) send(p packets.Packet) error {
	c.out.Reset()
	if _, err := p.WriteTo(&c.out); err != nil {
		return err
	}
	return c.write(c.out.Bytes())
}

// header looks at the next packet's first byte, and the lengths of its header and of the rest.
func (c *Conn) header() (first byte, length, rest int, err error) {
	const longest = 5
	for length = 2; length <= longest; length++ {
		b, err := c.in.Peek(length)
		if err != nil {
			return 0, 0, 0, err
		}
		if rest |= int(b[length-1]&0x7f) << (7 * (length - 2)); b[length-1] < 0x80 {
			return b[0], length, rest, nil
		}
	}
	return 0, 0, 0, errMalformed
}

var errMalformed = errors.New("the broker sent a malformed packet")

// control reads a packet that is not a message. The broker's farewell is an error.
func (c *Conn) control() (packets.Packet, error) {
	first, _, rest, err := c.header()
	switch {
	case err != nil:
		return nil, err
	case rest > maxControlPacket:
		return nil, errMalformed
	case first>>4 == packets.DISCONNECT && rest == 0:
		return nil, errors.New("the broker ended the connection")
	}
	p, err := packets.ReadPacket(c.in)
	if err != nil {
		return nil, err
	}
	if farewell, ok := p.Content.(*packets.Disconnect); ok {
		return nil, fmt.Errorf("the broker ended the connection with code 0x%02X: %s", farewell.ReasonCode, farewell.Reason())
	}
	return p.Content, nil
}

// Close disconnects. With forget, the broker drops the session and its messages.
func (c *Conn) Close(forget bool) {
	close(c.closed)
	c.watching.Wait()
	farewell := &packets.Disconnect{Properties: &packets.Properties{}}
	if forget {
		farewell.Properties.SessionExpiryInterval = new(uint32(0))
	}
	c.timeout = min(c.timeout, time.Second)
	_ = c.send(farewell) // the connection may be what failed
	c.socket.Close()
}
