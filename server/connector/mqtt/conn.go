// Package mqtt is an MQTT 5 or 3.1.1 connection that moves QoS 1 messages a batch at a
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
	Address string
	TLS     *tls.Config
	// WebSocket, unless empty, is the ws:// or wss:// URL to use in the place of Address.
	WebSocket string
	// Version3 speaks MQTT 3.1.1.
	Version3           bool
	ClientID           string
	Username, Password string
	// Session is how long the broker keeps messages for an absent client. With 0 it keeps nothing.
	// In MQTT 3.1.1 the broker decides how long.
	Session time.Duration
	// Timeout bounds connecting, writing, and the wait for an acknowledgement.
	Timeout time.Duration
	// Will, unless nil, is published and retained when the connection ends.
	Will *Message
}

// Conn belongs to one goroutine. After an error it can only be closed.
type Conn struct {
	// Resumed says that the broker still had the session.
	Resumed bool

	config  Config
	socket  net.Conn
	writing sync.Mutex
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
	socket, err := dial(ctx, config)
	if err != nil {
		return nil, err
	}
	c := &Conn{config: config, socket: socket, timeout: config.Timeout, closed: make(chan struct{})}
	c.in = bufio.NewReaderSize(patientReader{ctx, c}, batchBytes)
	stop := context.AfterFunc(ctx, func() { socket.Close() })
	err = c.login()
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

func dial(ctx context.Context, config Config) (net.Conn, error) {
	dialer := &net.Dialer{Timeout: config.Timeout}
	switch {
	case config.WebSocket != "":
		return dialWebSocket(ctx, config)
	case config.TLS != nil:
		return (&tls.Dialer{NetDialer: dialer, Config: config.TLS}).DialContext(ctx, "tcp", config.Address)
	}
	return dialer.DialContext(ctx, "tcp", config.Address)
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

// refusals3 has MQTT 3.1.1's reasons to refuse a connection.
var refusals3 = map[byte]string{
	1: "it speaks another version of MQTT; see the option protocol", 2: "the client_id is not allowed",
	3: "it is unavailable", 4: "bad user name or password", 5: "not authorized",
}

func (c *Conn) login() error {
	c.appendConnect()
	if err := c.flush(); err != nil {
		return err
	}
	version := "MQTT 5"
	if c.config.Version3 {
		version = "MQTT 3.1.1"
	}
	answer, err := c.control()
	if err != nil {
		return fmt.Errorf("no answer in %s: %w", version, err)
	}
	ack, ok := answer.(*packets.Connack)
	switch {
	case !ok:
		return errors.New("no answer in " + version)
	case ack.ReasonCode != packets.ConnackSuccess:
		return refusal("the connection", ack.ReasonCode, cmp.Or(refusals3[ack.ReasonCode], ack.Reason()))
	}
	c.broker, c.Resumed = *ack.Properties, ack.SessionPresent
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

// write sends whole packets, from any goroutine.
func (c *Conn) write(b []byte) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	if err := c.socket.SetWriteDeadline(time.Now().Add(c.timeout)); err != nil {
		return err
	}
	_, err := c.socket.Write(b)
	return err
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
	first, length, rest, err := c.header()
	switch {
	case err != nil:
		return nil, err
	case rest > maxControlPacket:
		return nil, errMalformed
	case first>>4 == packets.DISCONNECT && rest == 0:
		return nil, errors.New("the broker ended the connection")
	}
	p, err := c.readPacket(first, length, rest)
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
	c.timeout = min(c.timeout, time.Second)
	c.out.Reset()
	if will := c.config.Will; will != nil {
		c.appendPublish(Message{Topic: will.Topic, Payload: will.Payload, Retained: true}, lastID)
	}
	if forget && !c.config.Version3 {
		c.appendPacket(packets.DISCONNECT, 0, []byte{packets.DisconnectNormalDisconnection}, c.properties(sessionExpiry(0)...))
	} else {
		c.appendPacket(packets.DISCONNECT, 0)
	}
	// The broker hangs up once it has read that. Hanging up first could reset the connection, and lose it.
	err := c.flush()
	if err == nil {
		err = c.socket.SetReadDeadline(time.Time{})
	}
	if err == nil {
		patience := time.AfterFunc(c.timeout, func() { c.socket.Close() })
		_, _ = io.Copy(io.Discard, c.socket)
		patience.Stop()
	}
	c.socket.Close()
	if forget && c.config.Version3 {
		c.forget3()
	}
}

// forget3 ends a session in the only way that MQTT 3.1.1 has: by starting one that does not last.
func (c *Conn) forget3() {
	ctx, cancel := context.WithTimeout(context.Background(), c.timeout)
	defer cancel()
	config := c.config
	config.Session, config.Will = 0, nil
	if clean, err := Dial(ctx, config); err == nil {
		clean.Close(false)
	}
}
