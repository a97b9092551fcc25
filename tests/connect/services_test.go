package connect_test

import (
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net"
	"net/http"
	"net/mail"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"
)

// service stands in for one that cannot be run here. It refuses what the real one's documentation
// says that it does, and fails the test for that. read returns what a person would be shown.
type service struct {
	*hook
	mu    sync.Mutex
	shown []string
}

type serviceRules struct {
	// size is the most bytes of a request, and requests the most in a period.
	size, requests int
	period         time.Duration
	read           func(body []byte) (string, error)
}

func startService(t *testing.T, rules serviceRules) *service {
	s := &service{}
	s.hook = startHook(t, func(n int, w http.ResponseWriter, r *http.Request) {
		seen := s.seen()
		body, status := seen[n].body, http.StatusBadRequest
		text, err := rules.read([]byte(body))
		switch {
		case len(body) > rules.size:
			status, err = http.StatusRequestEntityTooLarge, fmt.Errorf("%d bytes", len(body))
		case n >= rules.requests && seen[n].at.Sub(seen[n-rules.requests].at) < rules.period:
			status, err = http.StatusTooManyRequests, errors.New("too many requests")
		case r.Header.Get("Content-Type") != "application/json":
			err = errors.New("it is not JSON")
		}
		if err != nil {
			t.Errorf("%v: %.300s", err, body)
			http.Error(w, err.Error(), status)
			return
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.shown = append(s.shown, text)
	})
	return s
}

func (s *service) texts() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.shown)
}

func decodeExactly(body []byte, into any) error {
	decoder := json.NewDecoder(strings.NewReader(string(body)))
	decoder.DisallowUnknownFields()
	return decoder.Decode(into)
}

// startSlack takes one message a second, of up to 4,000 characters. A < starts a mention or a link.
func startSlack(t *testing.T) *service {
	return startService(t, serviceRules{40_000, 1, time.Second, func(body []byte) (string, error) {
		var m struct {
			Text        string
			Mrkdwn      bool
			UnfurlLinks bool `json:"unfurl_links"`
			UnfurlMedia bool `json:"unfurl_media"`
		}
		err := decodeExactly(body, &m)
		if m.Text == "" || utf8.RuneCountInString(m.Text) > 4000 || strings.Contains(m.Text, "<") {
			err = errors.New("the text is missing, too long, or has markup")
		}
		return strings.NewReplacer("&lt;", "<", "&gt;", ">", "&amp;", "&").Replace(m.Text), err
	}})
}

// startTeams takes four messages a second. Its documented 28 kB is lowered to what it has been seen to show.
// It takes only text runs, since other text is read as Markdown.
func startTeams(t *testing.T) *service {
	return startService(t, serviceRules{20_000, 4, time.Second, func(body []byte) (string, error) {
		var m struct {
			Type        string
			Attachments []struct {
				ContentType string
				Content     struct {
					Type, Version string
					Body          []struct {
						Type    string
						Inlines []struct {
							Type, Text, Weight, Size string
							IsSubtle                 bool
						}
					}
				}
			}
		}
		if err := decodeExactly(body, &m); err != nil || m.Type != "message" || len(m.Attachments) != 1 {
			return "", errors.Join(errors.New("it is not a message with one attachment"), err)
		}
		card := m.Attachments[0]
		if card.ContentType != "application/vnd.microsoft.card.adaptive" || card.Content.Type != "AdaptiveCard" || card.Content.Version == "" {
			return "", errors.New("it is not an Adaptive Card")
		}
		var lines []string
		for _, block := range card.Content.Body {
			if block.Type != "RichTextBlock" || len(block.Inlines) != 1 || block.Inlines[0].Type != "TextRun" {
				return "", errors.New("it has more than text runs")
			}
			lines = append(lines, block.Inlines[0].Text)
		}
		return strings.Join(lines, "\n"), nil
	}})
}

const routingKey = "0123456789abcdef0123456789abcdef"

// startPagerDuty takes 120 events a minute, here as two a second, of up to 512 kB. It shows
// an event as its action, the number of its incident, its severity and its summary.
func startPagerDuty(t *testing.T) *service {
	var incidents []string
	return startService(t, serviceRules{512_000, 2, time.Second, func(body []byte) (string, error) {
		var e struct {
			RoutingKey string `json:"routing_key"`
			Action     string `json:"event_action"`
			DedupKey   string `json:"dedup_key"`
			Client     string
			Payload    struct {
				Summary, Source, Severity, Group, Class string
				Timestamp                               time.Time
				Details                                 map[string]any `json:"custom_details"`
			}
		}
		err, p := decodeExactly(body, &e), &e.Payload
		if e.Action == "trigger" && !slices.Contains(incidents, e.DedupKey) {
			incidents = append(incidents, e.DedupKey)
		}
		switch {
		case e.RoutingKey != routingKey, !slices.Contains([]string{"trigger", "acknowledge", "resolve"}, e.Action),
			!slices.Contains(incidents, e.DedupKey), e.DedupKey == "", len(e.DedupKey) > 255:
			err = errors.New("the routing key, the action or the dedup key is wrong")
		case p.Summary == "", utf8.RuneCountInString(p.Summary) > 1024, p.Source == "",
			!slices.Contains([]string{"critical", "error", "warning", "info"}, p.Severity):
			err = errors.New("the payload is wrong")
		}
		return fmt.Sprint(e.Action, " ", slices.Index(incidents, e.DedupKey), " ", p.Severity, " ", p.Summary), err
	}})
}

// mailServer is a real SMTP server, which takes mail only over TLS and after a login.
type mailServer struct {
	addr  string
	mu    sync.Mutex
	mails []letter
}

type letter struct {
	recipients []string
	header     mail.Header
	// parts has the bodies by media type.
	parts map[string]string
}

func (l letter) subject() string {
	subject, _ := new(mime.WordDecoder).DecodeHeader(l.header.Get("Subject"))
	return subject
}

// startMail offers STARTTLS, or with implicit speaks only TLS.
func startMail(t *testing.T, certificate tls.Certificate, implicit bool) *mailServer {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	m := &mailServer{addr: listener.Addr().String()}
	s := smtp.NewServer(smtp.BackendFunc(func(*smtp.Conn) (smtp.Session, error) { return &mailSession{server: m}, nil }))
	s.TLSConfig = &tls.Config{Certificates: []tls.Certificate{certificate}}
	if implicit {
		listener = tls.NewListener(listener, s.TLSConfig)
	}
	go func() { _ = s.Serve(listener) }()
	t.Cleanup(func() { s.Close() })
	return m
}

func (m *mailServer) letters() []letter {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.mails)
}

func (m *mailServer) subjects() (subjects []string) {
	for _, l := range m.letters() {
		subjects = append(subjects, l.subject())
	}
	return subjects
}

type mailSession struct {
	server     *mailServer
	loggedIn   bool
	recipients []string
}

func (s *mailSession) AuthMechanisms() []string { return []string{sasl.Plain} }
func (s *mailSession) Reset()                   { s.recipients = nil }
func (s *mailSession) Logout() error            { return nil }

func (s *mailSession) Auth(string) (sasl.Server, error) {
	return sasl.NewPlainServer(func(_, username, password string) error {
		s.loggedIn = username == "plant" && password == "right-hush"
		return nil
	}), nil
}

func (s *mailSession) Mail(string, *smtp.MailOptions) error {
	if !s.loggedIn {
		return &smtp.SMTPError{Code: 530, Message: "log in first"}
	}
	return nil
}

func (s *mailSession) Rcpt(to string, _ *smtp.RcptOptions) error {
	s.recipients = append(s.recipients, to)
	return nil
}

// Data refuses a mail with "spam" in its subject.
func (s *mailSession) Data(r io.Reader) error {
	message, err := mail.ReadMessage(r)
	if err != nil {
		return err
	}
	l := letter{s.recipients, message.Header, map[string]string{}}
	if strings.Contains(l.subject(), "spam") {
		return &smtp.SMTPError{Code: 554, Message: "looks like spam"}
	}
	_, parameters, _ := mime.ParseMediaType(l.header.Get("Content-Type"))
	parts := multipart.NewReader(message.Body, parameters["boundary"])
	for part, err := parts.NextPart(); err == nil; part, err = parts.NextPart() {
		media, _, _ := mime.ParseMediaType(part.Header.Get("Content-Type"))
		text, _ := io.ReadAll(part)
		l.parts[media] = string(text)
	}
	s.server.mu.Lock()
	defer s.server.mu.Unlock()
	s.server.mails = append(s.server.mails, l)
	return nil
}
