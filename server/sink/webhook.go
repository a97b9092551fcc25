package sink

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"tocsin/server/connector"
	"tocsin/storage/column"
)

// A request takes no more rows once it has this many bytes.
const maxRequest = 1 << 20

// webhook posts each row as an object, or rows as arrays if batch is set.
type webhook struct {
	endpoint
	batch int
}

func newWebhook(d *connector.Definition) connector.Work {
	e := readEndpoint(d, "https://example.com/alerts")
	var to receiver = &slack{endpoint: e, stream: d.Table.Name}
	if d.Choice("format", "json", "slack") == "json" {
		to = webhook{e, int(d.Quantity("batch_size", connector.ParseCount, 0, 1, 10_000, "1 to 10000"))}
	}
	return func(ctx context.Context, j *connector.Job) error {
		defer e.client.CloseIdleConnections()
		return drain(ctx, j, to)
	}
}

func (w webhook) deliver(ctx context.Context, rows backlog) (int, error) {
	n, key := 1, strconv.FormatInt(rows.offset, 10)
	var body []byte
	if w.batch == 0 {
		body = rows.json(nil, 0)
	} else {
		for body = rows.json([]byte("["), 0); n < min(w.batch, rows.len()) && len(body) < maxRequest; n++ {
			body = rows.json(append(body, ", "...), n)
		}
		body, key = append(body, ']'), fmt.Sprintf("%s-%d", key, rows.offset+int64(n)-1)
	}
	if err := w.post(ctx, body, key); err != nil {
		return 0, err
	}
	return n, nil
}

// Slack takes one message a second, and splits or cuts long ones.
const (
	slackPeriod     = time.Second
	maxSlackMessage = 3000
	maxSlackValue   = 300
)

// slackText leaves a value no way to mention, link or start a line of its own.
var slackText = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "\n", `\n`, "\r", `\r`)

// slack posts to an incoming webhook, a line for each row.
type slack struct {
	endpoint
	stream string
	sent   time.Time
}

func (s *slack) deliver(ctx context.Context, rows backlog) (n int, err error) {
	if err := connector.Sleep(ctx, time.Until(s.sent.Add(slackPeriod))); err != nil {
		return 0, err
	}
	text := s.line(rows, 0)
	for n = 1; n < rows.len(); n++ {
		line := s.line(rows, n)
		if len(text)+len(line) >= maxSlackMessage {
			break
		}
		text += "\n" + line
	}
	body := column.AppendJSONString([]byte(`{"mrkdwn": false, "unfurl_links": false, "unfurl_media": false, "text": `), []byte(text))
	s.sent = time.Now()
	if err := s.post(ctx, append(body, '}'), ""); err != nil {
		return 0, err
	}
	return n, nil
}

func (s *slack) line(rows backlog, row int) string {
	var values []string
	for place, c := range rows.columns {
		value := string(rows.text(nil, row, place))
		if len(value) > maxSlackValue {
			value = strings.ToValidUTF8(value[:maxSlackValue], "") + "…"
		}
		if value != "" {
			values = append(values, c.Name+": "+value)
		}
	}
	return slackText.Replace(fmt.Sprintf("%s[%d] %s", s.stream, rows.offset+int64(row), strings.Join(values, " | ")))
}
