package alarms

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"tocsin/tests/server"
)

// The manual's five statements, with a receiver of the test's own in the place of both services, and less patience.
func TestFromARuleToAPhone(t *testing.T) {
	requests := make(chan string, 100)
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); strings.Contains(string(body), "Freezer 1 at north is at -12") {
			requests <- r.URL.Path
		}
		_, _ = io.WriteString(w, "ok")
	}))
	defer receiver.Close()
	page, err := os.ReadFile("../../docs/alarms.md")
	if err != nil {
		t.Fatal(err)
	}
	blocks := regexp.MustCompile("(?s)```\\w+\n(.*?)```").FindAllStringSubmatch(string(page), 2)
	statements := strings.NewReplacer("https://hooks.slack.com/services/...", receiver.URL+"/slack", "'15 minutes'", "'100 ms'",
		"routing_key = '...'", "routing_key = '"+strings.Repeat("k", 32)+"', url = '"+receiver.URL+"/pagerduty'").Replace(blocks[0][1] + blocks[1][1])
	if strings.Count(statements, ";") != 5 || strings.Count(statements, receiver.URL) != strings.Count(statements, "CREATE SINK") {
		t.Fatalf("the page starts with\n%s", statements)
	}
	conn := server.Start(t, server.Options{}).Connect(t)
	conn.Exec(statements)
	conn.Exec("INSERT INTO readings VALUES (1, 'north', now(), -12)")
	for waiting := map[string]bool{"/slack": true, "/pagerduty": true}; len(waiting) > 0; {
		select {
		case path := <-requests:
			delete(waiting, path)
		case <-time.After(server.Patience):
			t.Fatalf("nothing has come to %v", waiting)
		}
	}
	conn.Await("SELECT actor FROM tocsin.alarm_log WHERE event = 'notified' AND metric = 'warm' ORDER BY 1", "on_call", "shift")
}
