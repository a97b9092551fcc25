package format

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"

	"tocsin/engine/alarm"
	"tocsin/engine/outbox"
)

// A message or other value is cut to this many characters, and a line of details to that.
const (
	maxValue   = 300
	maxDetails = 600
)

// Text is a message for people. No string in it has a line break or another control character.
type Text struct {
	// Subject is the same for an alarm's firing and its end, and Title says what has happened.
	Subject, Title string
	Items          []Item
	// More counts the alarms that are not listed.
	More int
}

// Item is one alarm or row.
type Item struct{ Headline, Details string }

// Line returns text as one line of at most n characters.
func Line(text string, n int) string {
	var line []rune
	for _, r := range text {
		if len(line) == n {
			return string(line[:n-1]) + "…"
		}
		if unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp) {
			r = ' '
		}
		line = append(line, r)
	}
	return string(line)
}

// Notification spells a notification.
func Notification(n *outbox.Notification) Text {
	top := &n.Alarms[0]
	t := Text{Subject: fmt.Sprintf("[%s] %s", top.Severity, Line(top.Message, maxValue)), Title: Status(n), More: n.Count - len(n.Alarms)}
	if n.Count > 1 {
		t.Subject += fmt.Sprintf(" (and %d more)", n.Count-1)
		t.Title += fmt.Sprintf(": %d alarms", n.Count)
	}
	if group := pairs(string(n.Group)); group != "" {
		t.Title += " (" + Line(group, maxValue) + ")"
	}
	if n.Note != nil {
		t.Title += ". " + Line(*n.Note, maxValue)
	}
	if n.Event != alarm.Firing && n.StillFiring > 0 && string(n.Group) != "{}" {
		t.Title += fmt.Sprintf(". %d still firing", n.StillFiring)
	}
	for i := range n.Alarms {
		t.Items = append(t.Items, item(&n.Alarms[i]))
	}
	return t
}

// Status says in a word or three what a notification is about. It never says that all is well when nobody knows.
func Status(n *outbox.Notification) string {
	switch {
	case n.Unwatched:
		return "No longer watched"
	case n.Reminder:
		return "Still firing"
	case n.Event == alarm.Acknowledged:
		return "Acknowledged"
	case n.Event == alarm.Resolved:
		return "Resolved"
	}
	return "Firing"
}

func item(a *alarm.Alarm) Item {
	details := []string{fmt.Sprintf("alarm %d", a.ID), a.Engine + ": " + a.Metric}
	if a.AcknowledgedBy != "" {
		details = append(details, "acknowledged by "+a.AcknowledgedBy)
	}
	if a.Since != alarm.NoTime {
		details = append(details, "since "+time.UnixMicro(a.Since).UTC().Format(time.DateTime)+" UTC")
	}
	details = slices.DeleteFunc(append(details, pairs(a.Fields), pairs(a.Evidence)), func(s string) bool { return s == "" })
	return Item{fmt.Sprintf("[%s] %s", a.Severity, Line(a.Message, maxValue)), Line(strings.Join(details, " | "), maxDetails)}
}

// Members returns the members of a JSON object that are not null, with strings unquoted.
func Members(object string) map[string]string {
	var raw map[string]json.RawMessage
	_ = json.Unmarshal([]byte(object), &raw) // an empty text has none
	members := map[string]string{}
	for name, value := range raw {
		text := string(value)
		if text != "null" {
			_ = json.Unmarshal(value, &text) // what is not a string is its own text
			members[name] = text
		}
	}
	return members
}

func pairs(object string) string {
	members := Members(object)
	var spelled []string
	for _, name := range slices.Sorted(maps.Keys(members)) {
		spelled = append(spelled, name+" = "+members[name])
	}
	return strings.Join(spelled, ", ")
}

// Row spells a row of a stream, given as a JSON object.
func Row(stream string, offset int64, object []byte) Text {
	title := Line(fmt.Sprintf("%s[%d]", stream, offset), maxValue)
	return Text{Subject: title, Title: "A new row", Items: []Item{{title, Line(pairs(string(object)), 4*maxDetails)}}}
}

// Fit returns the longest form of t, by leaving out items, whose rendering has at most size bytes. One item always stays.
func (t Text) Fit(size int, render func(Text) []byte) []byte {
	const mostItems = 100
	for n := min(len(t.Items), mostItems); ; n = n * 3 / 4 {
		shorter := t
		shorter.Items, shorter.More = t.Items[:n], t.More+len(t.Items)-n
		if rendered := render(shorter); len(rendered) <= size || n <= 1 {
			return rendered
		}
	}
}

// Plain returns the text as lines.
func (t Text) Plain() string {
	lines := []string{t.Title}
	for _, item := range t.Items {
		lines = append(lines, "• "+item.Headline, "   "+item.Details)
	}
	if t.More > 0 {
		lines = append(lines, t.Footer())
	}
	return strings.Join(lines, "\n")
}

// Footer says where the alarms are that are not listed.
func (t Text) Footer() string { return fmt.Sprintf("… and %d more, in tocsin.alarm_log", t.More) }
