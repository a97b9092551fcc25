package server

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"
)

// WebFlag has a server take HTTP on a free port, which is another after each Restart.
const WebFlag = "--web=127.0.0.1:0"

var servingWeb = regexp.MustCompile(`msg="serving HTTP" web=(\S+)\s`)

// WebAddr returns the HOST:PORT of the newest process's --web.
func (s *Server) WebAddr() string { return servingWeb.FindStringSubmatch(s.process.Output())[1] }

// Answer is the response to a request.
type Answer struct {
	Status int
	Header http.Header
	Body   string
}

// Send makes an HTTP request with client, and gives it up after Patience. header has names and values in turn.
func Send(ctx context.Context, client *http.Client, method, url, body string, header ...string) (Answer, error) {
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return Answer{}, err
	}
	for pair := range slices.Chunk(header, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	request.Host = cmp.Or(request.Header.Get("Host"), request.Host)
	response, err := client.Do(request)
	if err != nil {
		return Answer{}, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return Answer{response.StatusCode, response.Header, string(text)}, err
}

// Insist repeats a POST with an Idempotency-Key, each time to the URL that next gives, while there is no answer or
// it is 503, for at most Patience. It then sends it once more, as if that answer had been lost too.
func Insist(ctx context.Context, next func() string, key, body string, header ...string) (a Answer, err error) {
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	for answers := 0; answers < 2 && ctx.Err() == nil; {
		a, err = Send(ctx, http.DefaultClient, http.MethodPost, next(), body, append([]string{"Idempotency-Key", key}, header...)...)
		if err == nil && a.Status != http.StatusServiceUnavailable {
			answers++
		} else {
			time.Sleep(20 * time.Millisecond)
		}
	}
	return a, cmp.Or(ctx.Err(), err)
}
