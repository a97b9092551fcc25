package cluster

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"

	"tocsin/tests/server"
)

// Each attempt goes to any node, while leaders are killed.
func TestHTTPWritersRetryAcrossFailovers(t *testing.T) {
	t.Parallel()
	c := plan(t)
	var urls []string
	for _, n := range c.nodes {
		address := freeAddress(t)
		n.options.Flags, urls = []string{"--web", address}, append(urls, "http://"+address+"/write")
	}
	c.start().awaitVoters()
	direct := &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	c.await("a follower to point to the leader", func() bool {
		leader := c.leader()
		a, err := server.Send(t.Context(), direct, http.MethodPost, "http://"+c.others(leader)[0].WebAddr()+"/write?precision=s", "other v=1")
		return err == nil && a.Status == http.StatusTemporaryRedirect && a.Header.Get("Location") == "http://"+leader.WebAddr()+"/write?precision=s"
	})

	var started, written atomic.Int64
	var stop atomic.Bool
	var writers sync.WaitGroup
	for range 4 {
		writers.Go(func() {
			for !stop.Load() {
				n := started.Add(1)
				a, err := server.Insist(t.Context(), func() string { return urls[rand.IntN(len(urls))] }, fmt.Sprint(n), fmt.Sprintf("m n=%di\nm n=-%[1]di", n))
				if err != nil || a.Status != http.StatusNoContent {
					t.Errorf("got %d %s: %v", a.Status, a.Body, err)
					return
				}
				written.Add(1)
			}
		})
	}
	finish := func() {
		stop.Store(true)
		writers.Wait()
	}
	defer finish()
	progress := func() {
		goal := written.Load() + 20
		c.await("more writes", func() bool { return written.Load() >= goal })
	}
	for range 2 {
		progress()
		leader := c.leader()
		leader.Kill()
		progress()
		must(t, leader.Restart())
	}
	finish()
	if got, want := c.agree("SELECT count(*), count(DISTINCT n) FROM m")[0], fmt.Sprintf("%d|%[1]d", 2*started.Load()); got != want {
		t.Errorf("rows and distinct rows: got %s, want %s", got, want)
	}
}
