package sink

import (
	"context"
	"fmt"
	"strings"
	"time"

	"tocsin/engine/outbox"
	"tocsin/server/connector"
	"tocsin/server/sink/format"
	"tocsin/storage/column"
)

// Slack takes one message a second, and splits or cuts long ones.
const (
	slackPeriod     = time.Second
	maxSlackMessage = 3000
	maxSlackValue   = 300
)

// slackText leaves a value no way to mention, link or start a line of its own.
var slackText = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "\n", `\n`, "\r", `\r`)

// slack posts to an incoming webhook.
type slack struct{ *endpoint }

func newSlack(d *connector.Definition) destination {
	return slackAt(readEndpoint(d, d.URL("https://hooks.slack.com/services/...", "http", "https")))
}

func slackAt(e *endpoint) slack {
	e.gap = slackPeriod
	return slack{e}
}

func slackBody(text []byte) []byte {
	return append(column.AppendJSONString([]byte(`{"mrkdwn": false, "unfurl_links": false, "unfurl_media": false, "text": `), text), '}')
}

func (s slack) notify(ctx context.Context, n *outbox.Notification) (string, error) {
	text := format.Notification(n).Fit(maxSlackMessage, func(t format.Text) []byte {
		lines := strings.Split(t.Plain(), "\n")
		for i, line := range lines {
			lines[i] = slackText.Replace(line)
		}
		return []byte(strings.Join(lines, "\n"))
	})
	return s.post(ctx, notification(n, slackBody(text)))
}

// deliver posts a line for each row that waits, or with a template one row.
func (s slack) deliver(ctx context.Context, rows backlog) (n int, err error) {
	text := s.line(rows, 0)
	for n = 1; n < rows.together(rows.len()) && s.template == nil; n++ {
		line := s.line(rows, n)
		if len(text)+len(line) >= maxSlackMessage {
			break
		}
		text += "\n" + line
	}
	return s.postRows(ctx, n, request{id: rows.id(fmt.Sprint(rows.offset(0), "-", rows.offset(n-1))), object: rows.json(nil, 0), usual: slackBody([]byte(text))})
}

func (slack) line(rows backlog, row int) string {
	var values []string
	for place, c := range rows.table.Columns {
		value := string(rows.text(nil, row, place))
		if len(value) > maxSlackValue {
			value = strings.ToValidUTF8(value[:maxSlackValue], "") + "…"
		}
		if value != "" {
			values = append(values, c.Name+": "+value)
		}
	}
	return slackText.Replace(fmt.Sprintf("%s[%d] %s", rows.table.Name, rows.offset(row), strings.Join(values, " | ")))
}
