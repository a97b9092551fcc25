package sink

import (
	"context"
	"fmt"
	"strconv"

	"tocsin/engine/outbox"
	"tocsin/server/connector"
)

// A request takes no more rows once it has this many bytes.
const maxRequest = 1 << 20

// webhook posts each row as an object, or rows as arrays if batch is set.
type webhook struct {
	*endpoint
	batch      int
	uniqueKeys bool
}

func newWebhook(d *connector.Definition) destination {
	e := readEndpoint(d, d.URL("https://example.com/alerts", "http", "https"))
	if d.Choice("format", "json", "slack") == "slack" {
		return slackAt(e)
	}
	w := &webhook{endpoint: e}
	if !servesRoutes(d) {
		w.batch = int(d.Quantity("batch_size", connector.ParseCount, 0, 1, 10_000, "1 to 10000"))
		w.uniqueKeys = d.Choice("idempotency_key", "offset", "unique") == "unique"
	}
	return w
}

func (w *webhook) deliver(ctx context.Context, rows backlog) (int, error) {
	n, key := 1, strconv.FormatInt(rows.offset(0), 10)
	var body []byte
	if w.batch == 0 {
		body = rows.json(nil, 0)
	} else {
		for body = rows.json([]byte("["), 0); n < rows.together(w.batch) && len(body) < maxRequest; n++ {
			body = rows.json(append(body, ", "...), n)
		}
		body, key = append(body, ']'), fmt.Sprintf("%s-%d", key, rows.offset(n-1))
	}
	r := request{key, rows.id(key), body, body}
	if w.uniqueKeys {
		r.key = r.id
	}
	return w.postRows(ctx, n, r)
}

func (w *webhook) notify(ctx context.Context, n *outbox.Notification) (string, error) {
	return w.post(ctx, notification(n, nil))
}

func (w *webhook) beat(ctx context.Context, id string, object []byte) error {
	_, err := w.post(ctx, request{id, id, object, object})
	return err
}
