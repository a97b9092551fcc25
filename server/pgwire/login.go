package pgwire

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"net"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/xdg-go/scram"

	"tocsin/storage/sqlerr"
)

// What a first packet may hold in place of a protocol version.
const (
	cancelRequest = 1234<<16 | 5678
	sslRequest    = 1234<<16 | 5679
	gssRequest    = 1234<<16 | 5680
)

const (
	scramPlain = "SCRAM-SHA-256"
	scramBound = "SCRAM-SHA-256-PLUS"
)

// login takes a connection from its first byte to a session.
func (c *conn) login() error {
	parameters, err := c.startup()
	if err != nil {
		return err
	}
	user := parameters["user"]
	if user == "" {
		return sqlerr.New(sqlerr.InvalidAuthorization, "no PostgreSQL user name specified in startup packet")
	}
	if err := c.authenticate(user); err != nil {
		return err
	}
	if err := c.server.admit(c); err != nil {
		return err
	}
	_ = c.send(&pgproto3.AuthenticationOk{})
	session, err := c.server.front.Connect(c, c.pid, parameters)
	if err != nil {
		return sqlerr.From(err)
	}
	c.session = session
	return c.send(&pgproto3.BackendKeyData{ProcessID: c.pid, SecretKey: c.secret[:]})
}

// startup answers the packets up to the StartupMessage, and returns its parameters.
func (c *conn) startup() (map[string]string, error) {
	var askedSSL, askedGSS bool
	for {
		prefix, err := c.in.next(4)
		if err != nil {
			return nil, errLost
		}
		length := int64(binary.BigEndian.Uint32(prefix)) - 4
		if length < 4 || length > maxSmallMessage {
			return nil, sqlerr.New(sqlerr.ProtocolViolation, "invalid length of startup packet").
				WithHint("This port speaks PostgreSQL's protocol, and takes at most %d bytes at a time before login.", maxSmallMessage)
		}
		packet, err := c.in.next(int(length))
		if err != nil {
			return nil, errLost
		}
		switch code := binary.BigEndian.Uint32(packet); {
		case code == cancelRequest:
			var request pgproto3.CancelRequest
			if request.Decode(packet) == nil {
				c.server.cancel(request.ProcessID, request.SecretKey)
			}
			return nil, errLost
		case code == sslRequest && !askedSSL:
			askedSSL = true
			err = c.encrypt(c.server.tls)
		case code == gssRequest && !askedGSS:
			askedGSS = true
			err = c.encrypt(nil)
		case code>>16 == 3:
			return c.negotiate(code, packet)
		default:
			err = sqlerr.New(sqlerr.FeatureNotSupported, "unsupported frontend protocol %d.%d: server supports 3.0 to 3.0", code>>16, code&0xffff)
		}
		if err != nil {
			return nil, err
		}
	}
}

// encrypt answers a request for encryption: with no, if config is nil.
func (c *conn) encrypt(config *tls.Config) error {
	if config == nil {
		c.buf = append(c.buf, 'N')
		return c.Flush()
	}
	// Bytes that came in the clear must not pass for the start of the encrypted stream.
	if c.in.buffered() > 0 {
		return sqlerr.New(sqlerr.ProtocolViolation, "received unencrypted data after SSL request")
	}
	c.buf = append(c.buf, 'S')
	if err := c.Flush(); err != nil {
		return err
	}
	secure := tls.Server(c.socket, config)
	if err := secure.Handshake(); err != nil {
		c.log().Info("TLS handshake failed", "error", err)
		c.err = errLost
		return errLost
	}
	c.in.from, c.to = secure, secure
	return nil
}

// negotiate decodes a StartupMessage, and tells a client that wants a newer
// protocol, or extensions to it, to do without.
func (c *conn) negotiate(version uint32, packet []byte) (map[string]string, error) {
	binary.BigEndian.PutUint32(packet, pgproto3.ProtocolVersion30)
	var message pgproto3.StartupMessage
	if message.Decode(packet) != nil {
		return nil, sqlerr.New(sqlerr.ProtocolViolation, "invalid startup packet layout")
	}
	var extensions []string
	for name, value := range message.Parameters {
		if err := checkEncoding(name + "=" + value); err != nil {
			return nil, err
		}
		if strings.HasPrefix(name, "_pq_.") {
			extensions = append(extensions, name)
			delete(message.Parameters, name)
		}
	}
	if version != pgproto3.ProtocolVersion30 || extensions != nil {
		slices.Sort(extensions)
		// Despite the field's name, PostgreSQL sends the whole version, and libpq expects that.
		_ = c.send(&pgproto3.NegotiateProtocolVersion{NewestMinorProtocol: pgproto3.ProtocolVersion30, UnrecognizedOptions: extensions})
	}
	return message.Parameters, nil
}

func (c *conn) authenticate(user string) error {
	if c.server.front.PasswordRequired() {
		return c.challenge(user)
	}
	// A server that was started with passwords can lose the last of them.
	if peer, ok := c.socket.RemoteAddr().(*net.TCPAddr); ok && !peer.IP.IsLoopback() && !c.server.options.TrustNetwork {
		return sqlerr.New(sqlerr.InvalidAuthorization, "no password is set, so only clients on the server's machine may connect").
			WithHint("Set a password with ALTER USER or TOCSIN_PASSWORD.")
	}
	return nil
}

// challenge runs SCRAM. An unknown user goes through the same steps as a known
// one, with made-up credentials, and fails at the same point.
func (c *conn) challenge(user string) error {
	credentials, known := c.server.front.Credentials(user)
	verifier, err := scram.SHA256.NewServer(func(string) (scram.StoredCredentials, error) { return credentials, nil })
	if err != nil {
		return sqlerr.From(err)
	}
	mechanisms, binding := []string{scramPlain}, c.channelBinding()
	if binding.IsSupported() {
		mechanisms = []string{scramBound, scramPlain}
	}
	conversation := verifier.NewConversationWithChannelBinding(binding)

	var first pgproto3.SASLInitialResponse
	if err := c.ask(&pgproto3.AuthenticationSASL{AuthMechanisms: mechanisms}, &first); err != nil {
		return err
	}
	if !slices.Contains(mechanisms, first.AuthMechanism) || (first.AuthMechanism == scramBound) != strings.HasPrefix(string(first.Data), "p=") {
		return sqlerr.New(sqlerr.ProtocolViolation, "client selected an invalid SASL authentication mechanism")
	}
	reply, err := conversation.Step(string(first.Data))
	if err != nil {
		return sqlerr.New(sqlerr.ProtocolViolation, "malformed SCRAM message")
	}
	var last pgproto3.SASLResponse
	if err := c.ask(&pgproto3.AuthenticationSASLContinue{Data: []byte(reply)}, &last); err != nil {
		return err
	}
	if reply, err = conversation.Step(string(last.Data)); err != nil || !conversation.Valid() || !known {
		log := c.log()
		if known { // an unknown name may be a password, typed in the wrong place
			log = log.With("user", user)
		}
		log.Warn("login failed")
		return sqlerr.New(sqlerr.InvalidPassword, `password authentication failed for user "%s"`, user)
	}
	return c.send(&pgproto3.AuthenticationSASLFinal{Data: []byte(reply)})
}

// channelBinding returns what ties a login to this server's certificate. It is
// empty without TLS, and for a certificate whose signature names no hash.
func (c *conn) channelBinding() scram.ChannelBinding {
	if _, secure := c.to.(*tls.Conn); !secure || c.server.options.Certificate.Leaf == nil {
		return scram.ChannelBinding{}
	}
	asClientSeesIt := &tls.ConnectionState{PeerCertificates: []*x509.Certificate{c.server.options.Certificate.Leaf}}
	binding, _ := scram.NewTLSServerEndpointBinding(asClientSeesIt)
	return binding
}

// ask sends a step of the login and reads the client's.
func (c *conn) ask(question pgproto3.BackendMessage, answer pgproto3.FrontendMessage) error {
	_ = c.send(question)
	if err := c.Flush(); err != nil {
		return err
	}
	kind, length, err := c.in.header()
	switch {
	case err != nil || kind == 'X':
		return errLost
	case kind != 'p':
		return sqlerr.New(sqlerr.ProtocolViolation, "expected SASL response, got message type %d", kind)
	case length < 0 || length > maxSmallMessage:
		return sqlerr.New(sqlerr.ProtocolViolation, "invalid message length").
			WithHint("A message before login has at most %d bytes.", maxSmallMessage)
	}
	c.unread = length
	return c.receive(answer)
}
