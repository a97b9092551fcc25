package connector

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/url"
	"slices"
	"strings"
)

const (
	hidden = "***"
	// maxError bounds an error's text, which may quote a receiver's answer.
	maxError = 500
	// MinToken is the length from which a part of a URL or a header may be a token by itself.
	MinToken = 8
)

// secrets lists the texts that no error may hold.
type secrets []string

func (s *secrets) add(texts ...string) {
	for _, text := range texts {
		if text != "" {
			*s = append(*s, text, url.QueryEscape(text), url.PathEscape(text))
		}
	}
	slices.SortFunc(*s, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	*s = slices.Compact(*s)
}

// scrub returns err as one short line of valid text, without the secrets.
func (s secrets) scrub(err error) error {
	if err == nil {
		return nil
	}
	text := err.Error()
	for _, secret := range s {
		text = strings.ReplaceAll(text, secret, hidden)
	}
	text = strings.Join(strings.Fields(strings.ReplaceAll(text, "\x00", " ")), " ")
	return errors.New(strings.ToValidUTF8(text[:min(len(text), maxError)], "?"))
}

// Hide keeps texts out of the job's errors.
func (d *Definition) Hide(texts ...string) { d.secrets.add(texts...) }

// Secret returns an option that is never shown again.
func (d *Definition) Secret(name string) string {
	value := d.Text(name)
	if value != "" {
		d.shown[name] = hidden
		d.secrets.add(value)
	}
	return value
}

// URL returns the option url. All but its scheme, host and port is
// secret: the path of a Slack webhook, for one, is its password.
func (d *Definition) URL(example string, schemes ...string) *url.URL {
	return d.parseURL("url", d.Required("url", example), example, schemes...)
}

func (d *Definition) parseURL(option, text, example string, schemes ...string) *url.URL {
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || !slices.Contains(schemes, u.Scheme) {
		d.Refuse(option, "is not a URL that starts with "+strings.Join(schemes, ":// or ")+"://",
			"For example: "+option+" = '"+example+"'. Give a password as the option password.")
		return &url.URL{}
	}
	d.shown[option] = u.Scheme + "://" + u.Host
	if rest := u.RequestURI(); rest != "/" {
		d.shown[option] += "/" + hidden
		parts := slices.Concat([]string{rest, u.EscapedPath(), u.Path, u.RawQuery},
			strings.Split(u.Path, "/"), strings.FieldsFunc(rest, func(r rune) bool { return strings.ContainsRune("/?&=", r) }))
		for _, values := range u.Query() {
			parts = append(parts, values...)
		}
		d.secrets.add(slices.DeleteFunc(parts, func(part string) bool { return len(part) < MinToken })...)
	}
	return u
}

// Login returns the options username and password, or else those in a URL, which loses them.
func (d *Definition) Login(u *url.URL) (username, password string) {
	username, password = d.Secret("username"), d.Secret("password")
	if u == nil || u.User == nil {
		return username, password
	}
	inURL, _ := u.User.Password()
	d.secrets.add(u.User.Username(), inURL)
	username, password, u.User = cmp.Or(username, u.User.Username()), cmp.Or(password, inURL), nil
	return username, password
}

// TLS returns nil if the connection is not encrypted. how says what would make it so.
func (d *Definition) TLS(encrypted bool, how string) *tls.Config {
	const hint = "Give the file's content, not its name. In psql: \\set pem `cat file.pem`, and then :'pem'."
	authority, certificate, key := d.Secret("tls_ca"), d.Secret("tls_cert"), d.Secret("tls_key")
	if !encrypted {
		if authority+certificate+key != "" {
			d.Refuse("tls_ca", `and its like need an encrypted connection`, how)
		}
		return nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if authority != "" {
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM([]byte(authority)) {
			d.Refuse("tls_ca", "holds no certificate in PEM form", hint)
		}
	}
	if certificate+key != "" {
		pair, err := tls.X509KeyPair([]byte(certificate), []byte(key))
		if err != nil {
			d.Refuse("tls_cert", `and option "tls_key" are not a certificate and its key in PEM form`, hint)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config
}
