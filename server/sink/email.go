package sink

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"html"
	"net/mail"
	"strconv"
	"strings"

	gomail "github.com/wneessen/go-mail"

	"tocsin/engine/alarm"
	"tocsin/engine/outbox"
	"tocsin/server/connector"
	"tocsin/server/sink/format"
)

const (
	maxMail    = 100 << 10
	maxSubject = 200
	// A mail refers to this many of its alarms, and so joins their threads.
	maxReferences = 20
)

// email sends each notification or row as a mail, in text and HTML.
type email struct {
	host    string
	options []gomail.Option
	from    *mail.Address
	to      []*mail.Address
	// subject is nil for the usual one.
	subject *format.Template
}

func newEmail(d *connector.Definition) destination {
	u := d.URL("smtp://mail.example.com:587", "smtp", "smtps")
	e := &email{host: u.Hostname()}
	var err error
	if e.from, err = mail.ParseAddress(d.Required("from", "tocsin@example.com")); err != nil {
		d.Refuse("from", "is not an address", "For example: from = 'Plant 3 <tocsin@example.com>'.")
	}
	if e.to, err = mail.ParseAddressList(d.Required("to", "shift@example.com")); err != nil {
		d.Refuse("to", "is not a list of addresses", "For example: to = 'shift@example.com, manager@example.com'.")
	}
	if text := d.Text("subject"); text != "" {
		e.subject = readTemplate(d, "subject", text, "text/plain")
	}
	encrypted, usualPort, policy := d.Choice("tls", "true", "false") == "true", "587", gomail.NoTLS
	if u.Scheme == "smtps" {
		encrypted, usualPort, e.options = true, "465", []gomail.Option{gomail.WithSSL()}
	} else if encrypted {
		policy = gomail.TLSMandatory
	}
	port, _ := strconv.Atoi(cmp.Or(u.Port(), usualPort)) // a URL's port is digits
	config := cmp.Or(d.TLS(encrypted, "Leave out tls = false."), &tls.Config{MinVersion: tls.VersionTLS12})
	config.ServerName = e.host
	e.options = append(e.options, gomail.WithTLSPolicy(policy), gomail.WithTLSConfig(config), gomail.WithPort(port), gomail.WithTimeout(d.Timeout()))
	if username, password := d.Login(u); username != "" {
		e.options = append(e.options, gomail.WithSMTPAuth(gomail.SMTPAuthAutoDiscover), gomail.WithUsername(username), gomail.WithPassword(password))
	}
	return e
}

func (e *email) close() {}

func (e *email) deliver(ctx context.Context, rows backlog) (int, error) {
	object := rows.json(nil, 0)
	if _, err := e.send(ctx, rows.id(fmt.Sprint(rows.offset(0))), object, format.Row(rows.table.Name, rows.offset(0), object), nil); err != nil {
		return 0, err
	}
	return 1, nil
}

// notify keeps an alarm's subject, since some readers thread by that and not by references.
func (e *email) notify(ctx context.Context, n *outbox.Notification) (string, error) {
	text := format.Notification(n)
	if n.Event != alarm.Firing || n.Reminder {
		text.Subject = "Re: " + text.Subject
	}
	var threads []string
	for i := range n.Alarms[:min(len(n.Alarms), maxReferences)] {
		threads = append(threads, "<"+alarmID(n, &n.Alarms[i])+"@tocsin>")
	}
	return e.send(ctx, n.ID, notification(n, nil).object, text, threads)
}

func (e *email) send(ctx context.Context, id string, object []byte, text format.Text, threads []string) (string, error) {
	subject, err := body{template: e.subject}.of(object, []byte(text.Subject))
	if err != nil {
		return "", err
	}
	m := gomail.NewMsg(gomail.WithNoDefaultUserAgent())
	m.FromMailAddress(e.from)
	m.ToMailAddress(e.to...)
	m.Subject(format.Line(string(subject), maxSubject))
	m.SetMessageIDWithValue(id + "@tocsin")
	m.SetGenHeader("Auto-Submitted", "auto-generated")
	if threads != nil {
		m.SetGenHeader(gomail.HeaderInReplyTo, threads[0])
		m.SetGenHeader(gomail.HeaderReferences, strings.Join(threads, " "))
	}
	m.SetBodyString(gomail.TypeTextPlain, string(text.Fit(maxMail, func(t format.Text) []byte { return []byte(t.Plain()) })))
	m.AddAlternativeString(gomail.TypeTextHTML, string(text.Fit(maxMail, page)))
	client, err := gomail.NewClient(e.host, e.options...)
	if err == nil {
		err = client.DialAndSendWithContext(ctx, m)
	}
	if m.IsDelivered() { // whatever came of saying goodbye
		return e.host + " answered: " + m.ServerResponse(), nil
	}
	if failed, ok := errors.AsType[*gomail.SendError](err); ok && failed.ErrorCode()/100 == 5 {
		return "", refusal{error: err, lasting: true, content: failed.Reason == gomail.ErrSMTPDataClose}
	}
	return "", err
}

func page(t format.Text) []byte {
	b := fmt.Appendf(nil, "<!doctype html>\n<p><b>%s</b></p>\n<ul>\n", html.EscapeString(t.Title))
	for _, item := range t.Items {
		b = fmt.Appendf(b, "<li>%s<br><small>%s</small></li>\n", html.EscapeString(item.Headline), html.EscapeString(item.Details))
	}
	b = append(b, "</ul>\n"...)
	if t.More > 0 {
		b = fmt.Appendf(b, "<p>%s</p>\n", t.Footer())
	}
	return b
}
