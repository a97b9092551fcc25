package sink

import (
	"bytes"
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"

	"tocsin/engine/outbox"
	"tocsin/server/connector"
)

const (
	maxRetryAfter = time.Hour
	maxAnswer     = 64 << 10
)

// endpoint is a URL that takes posts.
type endpoint struct {
	body
	url    *url.URL
	header http.Header
	// secret, if any, signs the bodies.
	secret []byte
	client *http.Client
	// gap is the least time between two requests that the service allows, and sent that of the last.
	gap  time.Duration
	sent time.Time
	// ahead is at most how far the receiver's clock is ahead of ours, once it has answered.
	ahead    time.Duration
	answered bool
}

func readEndpoint(d *connector.Definition, address *url.URL) *endpoint {
	e := &endpoint{url: address}
	authorization := d.Secret("authorization")
	if strings.ContainsFunc(authorization, unicode.IsControl) {
		d.Refuse("authorization", "has a control character", "For example: authorization = 'Bearer abc123'.")
	}
	if username, password := d.Login(e.url); username+password != "" {
		if authorization != "" {
			d.Refuse("authorization", "cannot go with a user name or password", "Give one or the other.")
		}
		authorization = "Basic " + base64.StdEncoding.EncodeToString([]byte(username+":"+password))
	}
	_, token, _ := strings.Cut(authorization, " ")
	d.Hide(token)
	e.client = &http.Client{
		Timeout: d.Timeout(),
		Transport: &http.Transport{
			Proxy: http.ProxyFromEnvironment, IdleConnTimeout: time.Minute,
			TLSClientConfig: d.TLS(e.url.Scheme == "https", "Start the URL with https://."),
		},
		// A redirect may turn the request into a GET, whose success would deliver nothing.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	e.body, e.secret = readBody(d), readSecret(d)
	e.header = http.Header{"Content-Type": {e.contentType}, "User-Agent": {"tocsin"}}
	if authorization != "" {
		e.header.Set("Authorization", authorization)
	}
	readHeaders(d, e.header)
	return e
}

// headerStart finds where each entry of the option headers begins. A value may have commas.
var headerStart = regexp.MustCompile(`(?:^|[,\n])\s*([A-Za-z][\w-]*):[ \t]`)

func readHeaders(d *connector.Definition, header http.Header) {
	text := strings.TrimSpace(d.Secret("headers"))
	starts := headerStart.FindAllStringSubmatchIndex(text, -1)
	valid := text == "" || len(starts) > 0 && starts[0][0] == 0
	for i, start := range starts {
		end := len(text)
		if i+1 < len(starts) {
			end = starts[i+1][0]
		}
		value := strings.TrimSpace(text[start[1]:end])
		valid = valid && !strings.ContainsFunc(value, unicode.IsControl)
		header.Set(text[start[2]:start[3]], value)
		if words := strings.Fields(value); len(value) >= connector.MinToken {
			d.Hide(value, words[len(words)-1])
		}
	}
	if !valid {
		d.Refuse("headers", "is not a list of Name: value", "For example: headers = 'X-Api-Key: abc123, Priority: high'.")
	}
}

// readSecret takes a key as Standard Webhooks spells it, or else the text's own bytes.
func readSecret(d *connector.Definition) []byte {
	text := d.Secret("secret")
	encoded, prefixed := strings.CutPrefix(text, "whsec_")
	if !prefixed {
		return []byte(text)
	}
	key, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || len(key) == 0 {
		d.Refuse("secret", "starts with whsec_, but the rest is not Base64", "Copy it whole from the receiver.")
	}
	return key
}

// request is one post. key is its Idempotency-Key, if any, and id what its signature names.
type request struct {
	key, id string
	// object is what a template is filled from, and usual the body without one.
	object, usual []byte
}

// notification returns the request that tells of n, whose usual body is its JSON if nil.
func notification(n *outbox.Notification, usual []byte) request {
	object, _ := json.Marshal(n) // it holds only what always encodes
	if usual == nil {
		usual = object
	}
	return request{n.ID, n.ID, object, usual}
}

// post succeeds on a status of 2xx, and returns the answer.
func (e *endpoint) post(ctx context.Context, r request) (answer string, err error) {
	body, err := e.of(r.object, r.usual)
	if err := cmp.Or(err, connector.Sleep(ctx, time.Until(e.sent.Add(e.gap)))); err != nil {
		return "", err
	}
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, e.url.String(), bytes.NewReader(body))
	if err != nil {
		return "", withoutURL(err)
	}
	post.Header = e.header.Clone()
	if r.key != "" {
		post.Header.Set("Idempotency-Key", r.key)
	}
	e.sign(post.Header, r.id, body)
	response, err := e.client.Do(post)
	e.sent = time.Now()
	if err != nil {
		return "", withoutURL(err)
	}
	defer response.Body.Close()
	if date, err := http.ParseTime(response.Header.Get("Date")); err == nil {
		e.ahead = date.Sub(e.sent)
	}
	e.answered = true
	text, _ := io.ReadAll(io.LimitReader(response.Body, maxAnswer)) // the status is what counts
	status := response.StatusCode
	answer = fmt.Sprintf("%s answered %d %s: %s", e.url.Host, status, http.StatusText(status), text)
	if status/100 == 2 {
		return strings.TrimSuffix(answer, ": "), nil
	}
	passing := status >= 500 || status == http.StatusRequestTimeout || status == http.StatusTooEarly || status == http.StatusTooManyRequests
	return "", refusal{
		error: errors.New(answer), notBefore: retryAfter(response.Header.Get("Retry-After"), time.Now()), lasting: !passing,
		content: status == http.StatusBadRequest || status == http.StatusRequestEntityTooLarge || status == http.StatusUnprocessableEntity,
	}
}

// sign adds the headers of Standard Webhooks.
func (e *endpoint) sign(header http.Header, id string, body []byte) {
	if len(e.secret) == 0 {
		return
	}
	now, mac := strconv.FormatInt(time.Now().Unix(), 10), hmac.New(sha256.New, e.secret)
	mac.Write([]byte(id + "." + now + "."))
	mac.Write(body)
	header.Set("Webhook-Id", id)
	header.Set("Webhook-Timestamp", now)
	header.Set("Webhook-Signature", "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
}

// postRows is post for the first n rows, and returns how many have arrived.
func (e *endpoint) postRows(ctx context.Context, n int, r request) (int, error) {
	if _, err := e.post(ctx, r); err != nil {
		return 0, err
	}
	return n, nil
}

func (e *endpoint) close() { e.client.CloseIdleConnections() }

func withoutURL(err error) error {
	if e := new(url.Error); errors.As(err, &e) {
		return e.Err
	}
	return err
}

// retryAfter reads a number of seconds or a date.
func retryAfter(header string, now time.Time) time.Duration {
	if at, err := http.ParseTime(header); err == nil {
		return min(at.Sub(now), maxRetryAfter)
	}
	seconds, _ := strconv.ParseUint(header, 10, 32)
	return min(time.Duration(seconds)*time.Second, maxRetryAfter)
}
