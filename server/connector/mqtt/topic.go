package mqtt

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"unicode"
)

const maxTopic = 1<<16 - 1

// Pattern is a topic in which a whole level may be {name}. In one to subscribe to, the
// last may be {name#}, for all the levels that remain.
type Pattern struct {
	// Names lists the names in order.
	Names []string
	// share is "$share/group/", "$queue/", or empty.
	share  string
	levels []string
}

// ParsePattern reads a topic to publish to, or with wildcards one to subscribe to.
func ParsePattern(topic string, wildcards bool) (p Pattern, err error) {
	if len(topic) > maxTopic || strings.ContainsFunc(topic, unicode.IsControl) {
		return p, errors.New("it is too long, or has a control character")
	}
	p.levels = strings.Split(topic, "/")
	if wildcards && len(p.levels) > 2 && p.levels[0] == "$share" {
		p.share, p.levels = "$share/"+p.levels[1]+"/", p.levels[2:]
	} else if wildcards && len(p.levels) > 1 && p.levels[0] == "$queue" {
		p.share, p.levels = "$queue/", p.levels[1:]
	}
	for i, level := range p.levels {
		switch {
		case len(level) > 3 && takesRest(level):
			if !wildcards || i < len(p.levels)-1 {
				return p, errors.New("{name#} must be the last level of a source's topic")
			}
			p.Names = append(p.Names, level[1:len(level)-2])
		case len(level) > 2 && !takesRest(level) && isName(level) && strings.HasSuffix(level, "}"):
			p.Names = append(p.Names, level[1:len(level)-1])
		case strings.ContainsAny(level, "{}"):
			return p, errors.New("{name} must be a whole level, between slashes")
		case !strings.ContainsAny(level, "+#"):
		case !wildcards:
			return p, errors.New("messages cannot be published to a wildcard")
		case level != "+" && (level != "#" || i < len(p.levels)-1):
			return p, errors.New("+ must be a whole level, and # the whole last one")
		}
	}
	return p, nil
}

func isName(level string) bool { return strings.HasPrefix(level, "{") }

func takesRest(level string) bool { return isName(level) && strings.HasSuffix(level, "#}") }

// Shared reports whether subscribers take turns at the messages.
func (p Pattern) Shared() bool { return p.share != "" }

// Filter is the pattern as a subscription spells it.
func (p Pattern) Filter() string {
	levels := slices.Clone(p.levels)
	for i, level := range levels {
		if takesRest(level) {
			levels[i] = "+/#"
		} else if isName(level) {
			levels[i] = "+"
		}
	}
	return p.share + strings.Join(levels, "/")
}

// Match appends the level of topic that stands for each name.
func (p Pattern) Match(values [][]byte, topic []byte) (_ [][]byte, matches bool) {
	more := true
	if p.share == "$queue/" { // a broker that has no such queues takes it for a level
		topic = bytes.TrimPrefix(topic, []byte(p.share))
	}
	for _, level := range p.levels {
		if level == "#" {
			return values, true
		} else if !more {
			return values, false
		} else if takesRest(level) {
			return append(values, topic), true
		}
		var value []byte
		if value, topic, more = bytes.Cut(topic, []byte("/")); isName(level) {
			values = append(values, value)
		} else if level != "+" && level != string(value) {
			return values, false
		}
	}
	return values, !more
}
