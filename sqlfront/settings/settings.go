// Package settings holds the parameters of SET and SHOW: which exist, which
// values are honoured, and what a session has made of them. It knows nothing
// of transactions: a set of values never changes, so a rollback is going back
// to an earlier one.
package settings

import (
	"maps"
	"slices"
	"strings"
	"time"

	"tocsin/storage/sqlerr"
)

// What one session may store in its settings.
const (
	maxChanged    = 1000
	maxValueBytes = 64 << 10
)

// Values is one state of all the settings. The fields are the parsed forms of
// those that the server acts on.
type Values struct {
	Zone *time.Location
	// A timeout of zero is none.
	StatementTimeout, LockTimeout, IdleInTransactionTimeout, IdleSessionTimeout time.Duration
	// DefaultReadOnly and DefaultIsolation are the modes of a new transaction.
	DefaultReadOnly  bool
	DefaultIsolation string
	// Notices and Warnings say whether client_min_messages lets them through.
	Notices, Warnings bool
	// SearchPath lists schemas, which need not exist.
	SearchPath []string

	// changed holds shown values by lower-case name.
	changed map[string]string
}

// Setting is one parameter with its value, as SHOW prints it.
type Setting struct {
	Name, Value, Description string
}

// Defaults are the values of a session that has set nothing.
var Defaults = &Values{
	Zone:             time.UTC,
	DefaultIsolation: ReadCommitted,
	Notices:          true,
	Warnings:         true,
	SearchPath:       []string{"$user", "public"},
}

// Get returns a setting, whatever the case of its name.
func (v *Values) Get(name string) (Setting, error) {
	key := strings.ToLower(name)
	value, changed := v.changed[key]
	p, known := parameters[key]
	switch {
	case changed && known:
		return Setting{p.name, value, p.description}, nil
	case known:
		return Setting{p.name, p.initial, p.description}, nil
	case changed:
		return Setting{Name: key, Value: value}, nil
	}
	return Setting{}, unknown(name)
}

// All lists the built-in settings by name.
func (v *Values) All() []Setting {
	var all []Setting
	for _, key := range slices.Sorted(maps.Keys(parameters)) {
		s, _ := v.Get(key)
		all = append(all, s)
	}
	return all
}

// With returns the values with one of them changed. A name with a dot in it is
// the application's own, and takes any value.
func (v *Values) With(name, value string) (*Values, error) {
	key := strings.ToLower(name)
	if len(name)+len(value) > maxValueBytes {
		return nil, sqlerr.New(sqlerr.ProgramLimitExceeded, "a setting is limited to %d bytes", maxValueBytes).
			WithHint("Keep large values in a table.")
	}
	next := *v
	p, known := parameters[key]
	switch {
	case known && p.set == nil:
		return nil, sqlerr.New(sqlerr.CantChangeRuntimeParam, "parameter %q cannot be changed", p.name).
			WithHint("It describes the server; SHOW prints it.")
	case known:
		var err error
		if value, err = p.set(&next, p.name, value); err != nil {
			return nil, err
		}
	case !strings.Contains(key, "."):
		return nil, unknown(name)
	}
	if _, there := v.changed[key]; !there && len(v.changed) >= maxChanged {
		return nil, sqlerr.New(sqlerr.ProgramLimitExceeded, "a session can change at most %d settings", maxChanged).
			WithHint("Keep such values in a table.")
	}
	next.changed = make(map[string]string, len(v.changed)+1)
	maps.Copy(next.changed, v.changed)
	next.changed[key] = value
	return &next, nil
}

// ResetValue returns what RESET gives the setting in a session that started
// with these values.
func (v *Values) ResetValue(name string) (string, error) {
	s, err := v.Get(name)
	if err != nil && strings.Contains(name, ".") {
		return "", nil
	}
	return s.Value, err
}

func unknown(name string) error {
	return sqlerr.New(sqlerr.UndefinedObject, "unrecognized configuration parameter %q", name).
		Suggest(strings.ToLower(name), slices.Sorted(maps.Keys(parameters)), "SHOW ALL lists the parameters.")
}

// ParseOptions reads the startup parameter "options", such as
// `-c TimeZone=UTC --search_path=a,\ b`, into names and values.
func ParseOptions(options string) ([]Setting, error) {
	var found []Setting
	words := splitWords(options)
	for i := 0; i < len(words); i++ {
		word := words[i]
		var pair string
		switch {
		case word == "-c" && i+1 < len(words):
			i++
			pair = words[i]
		case strings.HasPrefix(word, "-c"), strings.HasPrefix(word, "--"):
			pair = word[2:]
		}
		name, value, ok := strings.Cut(pair, "=")
		if !ok {
			return nil, sqlerr.New(sqlerr.SyntaxError, "invalid command-line argument for server process: %s", word).
				WithHint("Write options as -c name=value.")
		}
		found = append(found, Setting{Name: strings.ReplaceAll(name, "-", "_"), Value: value})
	}
	return found, nil
}

// splitWords splits at white space that no backslash escapes.
func splitWords(s string) []string {
	var words []string
	var word []byte
	for i := 0; i <= len(s); i++ {
		switch {
		case i == len(s) || strings.IndexByte(" \t\r\n", s[i]) >= 0:
			if len(word) > 0 {
				words, word = append(words, string(word)), nil
			}
		case s[i] == '\\' && i+1 < len(s):
			i++
			word = append(word, s[i])
		default:
			word = append(word, s[i])
		}
	}
	return words
}
