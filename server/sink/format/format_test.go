package format

import (
	"encoding/json"
	"strings"
	"testing"

	"tocsin/engine/alarm"
	"tocsin/engine/outbox"
	"tocsin/engine/spec"
)

func TestATemplateEscapesWhatItPrints(t *testing.T) {
	const object = `{"text": "a\"&<b>\n", "n": 3, "x": 1.5, "big": 12345678901234567890123, "none": null, "list": [{"k": "\""}]}`
	for _, c := range [][3]string{
		{"application/json", `{"t": "{{.text}}", "n": {{.none}}, "l": {{json .list}}}`, `{"t": "a\"\u0026\u003cb\u003e\n", "n": null, "l": [{"k":"\""}]}`},
		{"application/json", `"{{.list}}"`, `"[{\"k\":\"\\\"\"}]"`},
		{"application/x-www-form-urlencoded", `t={{.text}}&n={{.none}}`, `t=a%22%26%3Cb%3E%0A&n=`},
		{"text/xml; charset=utf-8", `{{range .list}}{{with $k := .k}}{{$k}}{{end}}{{end}}{{printf "%.3s" .text}}`, `&#34;a&#34;&amp;`},
		{"text/plain", `{{if gt .n 2}}{{printf "%.2f" .x}} {{.big}}{{.missing}}{{end}}`, `1.50 12345678901234567890123`},
	} {
		template, err := ParseTemplate(c[1], c[0])
		if err != nil {
			t.Fatal(err)
		}
		if got, err := template.Fill([]byte(object)); string(got) != c[2] || err != nil {
			t.Errorf("%s as %s gives %s (%v), not %s", c[1], c[0], got, err, c[2])
		}
	}
	for _, text := range []string{"{{", "{{range 99999999999}}{{end}}", `{{define "a"}}{{template "a"}}{{end}}{{template "a"}}`} {
		if _, err := ParseTemplate(text, "text/plain"); err == nil {
			t.Errorf("%s is accepted", text)
		}
	}
}

func TestAnAlarmThatIsNoLongerWatchedIsNotCalledResolved(t *testing.T) {
	note := "its engine was dropped"
	text := Notification(&outbox.Notification{
		Event: alarm.Resolved, Unwatched: true, Note: &note, Count: 3, Group: json.RawMessage(`{"site": "north"}`),
		Alarms: []alarm.Alarm{{
			ID: 7, Identity: alarm.Identity{Engine: "e", Metric: "hot"}, Severity: spec.Major, Message: "one\r\nline", Fields: `{"k": 1}`, Since: alarm.NoTime,
		}},
	})
	want := []string{
		"No longer watched: 3 alarms (site = north). its engine was dropped",
		"• [major] one  line", "   alarm 7 | e: hot | k = 1", "… and 2 more, in tocsin.alarm_log",
	}
	if got := text.Plain(); got != strings.Join(want, "\n") {
		t.Errorf("it reads:\n%s", got)
	}
}
