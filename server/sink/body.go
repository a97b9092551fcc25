package sink

import (
	"cmp"
	"fmt"
	"mime"

	"tocsin/server/connector"
	"tocsin/server/sink/format"
)

const jsonType = "application/json"

// body is the options body and content_type.
type body struct {
	// template is nil if the sink sends its usual form.
	template    *format.Template
	contentType string
}

func readBody(d *connector.Definition) body {
	text := d.Text("body")
	b := body{contentType: cmp.Or(d.Text("content_type"), jsonType)}
	if _, _, err := mime.ParseMediaType(b.contentType); err != nil {
		d.Refuse("content_type", "is not a media type", "For example: content_type = 'text/plain; charset=utf-8'.")
	} else if text != "" {
		b.template = readTemplate(d, "body", text, b.contentType)
	}
	return b
}

func readTemplate(d *connector.Definition, option, text, contentType string) *format.Template {
	template, err := format.ParseTemplate(text, contentType)
	if err != nil {
		d.Refuse(option, "is not a valid template: "+err.Error(), "For example: '{{.event}}: {{(index .alarms 0).message}}'.")
	}
	return template
}

// of returns the template's result for an object or, with no template, the usual form.
func (b body) of(object, usual []byte) ([]byte, error) {
	if b.template == nil {
		return usual, nil
	}
	filled, err := b.template.Fill(object)
	if err != nil {
		return nil, errContent(fmt.Errorf("the option body: %w", err))
	}
	return filled, nil
}
