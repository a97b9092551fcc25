// Package format turns rows and notifications into what receivers take: text for people, and
// bodies from the user's templates. A device's text stays text. It knows no protocol.
package format

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"mime"
	"net/url"
	"strconv"
	"strings"
	"text/template"
	"text/template/parse"
)

const (
	// A template's result may be this long, and a number in it this large: it may be the count of a loop.
	maxResult = 1 << 20
	maxNumber = 10_000
)

// Template makes a body from a row or a notification.
type Template struct{ parsed *template.Template }

// verbatim is text that needs no escaping.
type verbatim string

// ParseTemplate reads a Go template, all of whose values are escaped for a content type.
func ParseTemplate(text, contentType string) (*Template, error) {
	media, _, err := mime.ParseMediaType(contentType)
	if err != nil {
		return nil, err
	}
	escape, null := escaperFor(media)
	parsed, err := template.New("body").Funcs(template.FuncMap{
		"escape": func(value any) string {
			if done, ok := value.(verbatim); ok {
				return string(done)
			}
			return escape(spell(value, null))
		},
		"json": func(value any) any {
			text, _ := json.Marshal(value) // it has been decoded from JSON
			if strings.HasSuffix(media, "json") {
				return verbatim(text)
			}
			return string(text)
		},
	}).Parse(text)
	if err != nil {
		return nil, err
	}
	if parsed.Tree == nil {
		return nil, errors.New("it has nothing but definitions")
	}
	return &Template{parsed}, escapeActions(parsed.Root)
}

// escaperFor also returns the spelling of NULL.
func escaperFor(media string) (escape func(string) string, null string) {
	switch {
	case strings.HasSuffix(media, "json"):
		return func(s string) string {
			quoted, _ := json.Marshal(s) // a string always encodes
			return string(quoted[1 : len(quoted)-1])
		}, "null"
	case media == "application/x-www-form-urlencoded":
		return url.QueryEscape, ""
	case strings.HasSuffix(media, "xml"), media == "text/html":
		return html.EscapeString, ""
	}
	return func(s string) string { return s }, ""
}

func spell(value any, null string) string {
	switch v := value.(type) {
	case nil:
		return null
	case string:
		return v
	}
	text, _ := json.Marshal(value)
	return string(text)
}

// escapeActions sends all that a template prints through its function escape, and refuses what could run for ever.
func escapeActions(nodes ...parse.Node) (err error) {
	for _, node := range nodes {
		switch n := node.(type) {
		case *parse.ListNode:
			if n != nil {
				err = escapeActions(n.Nodes...)
			}
		case *parse.ActionNode:
			err = escapeActions(n.Pipe)
			if len(n.Pipe.Decl) == 0 {
				n.Pipe.Cmds = append(n.Pipe.Cmds, &parse.CommandNode{NodeType: parse.NodeCommand, Args: []parse.Node{parse.NewIdentifier("escape")}})
			}
		case *parse.IfNode:
			err = escapeActions(n.Pipe, n.List, n.ElseList)
		case *parse.RangeNode:
			err = escapeActions(n.Pipe, n.List, n.ElseList)
		case *parse.WithNode:
			err = escapeActions(n.Pipe, n.List, n.ElseList)
		case *parse.PipeNode:
			for _, command := range n.Cmds {
				err = errors.Join(err, escapeActions(command.Args...))
			}
		case *parse.NumberNode:
			if n.IsInt && n.Int64 > maxNumber {
				err = fmt.Errorf("it has a whole number above %d", maxNumber)
			}
		case *parse.TemplateNode:
			err = errors.New("it calls another template")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Fill returns the body for a JSON object.
func (t *Template) Fill(object []byte) ([]byte, error) {
	decoder := json.NewDecoder(bytes.NewReader(object))
	decoder.UseNumber()
	var value any
	if err := decoder.Decode(&value); err != nil {
		return nil, err
	}
	var out limitedBuffer
	err := t.parsed.Execute(&out, withNumbers(value))
	return out.text, err
}

// withNumbers makes numbers comparable, but for those that would lose digits.
func withNumbers(value any) any {
	switch v := value.(type) {
	case map[string]any:
		for name, member := range v {
			v[name] = withNumbers(member)
		}
	case []any:
		for i, element := range v {
			v[i] = withNumbers(element)
		}
	case json.Number:
		if n, err := v.Int64(); err == nil {
			return n
		}
		if f, err := v.Float64(); err == nil && strconv.FormatFloat(f, 'f', -1, 64) == v.String() {
			return f
		}
	}
	return value
}

type limitedBuffer struct{ text []byte }

func (b *limitedBuffer) Write(p []byte) (int, error) {
	if len(b.text)+len(p) > maxResult {
		return 0, fmt.Errorf("the result is longer than %d bytes", maxResult)
	}
	b.text = append(b.text, p...)
	return len(p), nil
}
