package sink

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
	"unicode"

	"tocsin/server/connector"
)

const (
	maxRetryAfter = time.Hour
	maxAnswer     = 64 << 10
)

// endpoint is a URL that takes JSON.
type endpoint struct {
	url           *url.URL
	authorization string
	client        *http.Client
}

func readEndpoint(d *connector.Definition, example string) endpoint {
	e := endpoint{url: d.URL(example, "http", "https"), authorization: d.Secret("authorization")}
	if strings.ContainsFunc(e.authorization, unicode.IsControl) {
		d.Refuse("authorization", "has a control character", "For example: authorization = 'Bearer abc123'.")
	}
	if username, password := d.Login(e.url); username+password != "" {
		if e.authorization != "" {
			d.Refuse("authorization", "cannot go with a user name or password", "Give one or the other.")
		}
		e.authorization = "Basic " + base64.StdEncoding.EncodeToString([]byte(username+":"+password))
	}
	_, token, _ := strings.Cut(e.authorization, " ")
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
	return e
}

// post succeeds on a status of 2xx. key, unless empty, is the request's Idempotency-Key.
func (e endpoint) post(ctx context.Context, body []byte, key string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, e.url.String(), bytes.NewReader(body))
	if err != nil {
		return withoutURL(err)
	}
	for name, value := range map[string]string{
		"Content-Type": "application/json", "User-Agent": "tocsin", "Authorization": e.authorization, "Idempotency-Key": key,
	} {
		if value != "" {
			request.Header.Set(name, value)
		}
	}
	response, err := e.client.Do(request)
	if err != nil {
		return withoutURL(err)
	}
	defer response.Body.Close()
	answer, _ := io.ReadAll(io.LimitReader(response.Body, maxAnswer)) // the status is what counts
	status := response.StatusCode
	if status/100 == 2 {
		return nil
	}
	passing := status >= 500 || status == http.StatusRequestTimeout || status == http.StatusTooEarly || status == http.StatusTooManyRequests
	return refusal{
		error:     fmt.Errorf("%s answered %d %s: %s", e.url.Host, status, http.StatusText(status), answer),
		notBefore: retryAfter(response.Header.Get("Retry-After"), time.Now()), lasting: !passing,
	}
}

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
