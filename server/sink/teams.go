package sink

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"tocsin/engine/outbox"
	"tocsin/server/connector"
	"tocsin/server/sink/format"
)

// Teams takes four messages a second. It accepts a card larger than this, and may then drop it.
const (
	teamsPeriod  = 300 * time.Millisecond
	maxTeamsCard = 19_000
)

// teams posts Adaptive Cards to a workflow's or a channel's webhook.
type teams struct{ *endpoint }

func newTeams(d *connector.Definition) destination {
	e := readEndpoint(d, d.URL("https://example.logic.azure.com/workflows/...", "http", "https"))
	e.gap = teamsPeriod
	return teams{e}
}

// card has only text runs, in which Teams reads no Markdown and no mention.
func card(t format.Text) []byte {
	type object map[string]any
	var blocks []object
	add := func(text string, run object) {
		run["type"], run["text"] = "TextRun", text
		blocks = append(blocks, object{"type": "RichTextBlock", "inlines": []object{run}})
	}
	add(t.Title, object{"weight": "Bolder", "size": "Medium"})
	for _, item := range t.Items {
		add(item.Headline, object{"weight": "Bolder"})
		add(item.Details, object{"isSubtle": true})
	}
	if t.More > 0 {
		add(t.Footer(), object{})
	}
	message, _ := json.Marshal(object{"type": "message", "attachments": []object{{ // strings always encode
		"contentType": "application/vnd.microsoft.card.adaptive",
		"content":     object{"type": "AdaptiveCard", "version": "1.2", "body": blocks},
	}}})
	return message
}

func (t teams) send(ctx context.Context, r request) (string, error) {
	answer, err := t.post(ctx, r)
	// A channel's webhook answers 200 to a message that it could not pass on.
	switch {
	case strings.Contains(answer, "returned HTTP error 413"):
		return "", errContent(errors.New(answer))
	case strings.Contains(answer, "returned HTTP error"):
		return "", errors.New(answer)
	}
	return answer, err
}

func (t teams) notify(ctx context.Context, n *outbox.Notification) (string, error) {
	return t.send(ctx, notification(n, format.Notification(n).Fit(maxTeamsCard, card)))
}

func (t teams) deliver(ctx context.Context, rows backlog) (int, error) {
	object := rows.json(nil, 0)
	text := format.Row(rows.table.Name, rows.offset(0), object)
	if _, err := t.send(ctx, request{id: rows.id(fmt.Sprint(rows.offset(0))), object: object, usual: card(text)}); err != nil {
		return 0, err
	}
	return 1, nil
}
