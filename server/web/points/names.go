package points

import (
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"tocsin/engine/catalog"
	"tocsin/engine/define"
	"tocsin/server/payload/lineprotocol"
	"tocsin/storage/column"
)

// The limits on what line protocol makes.
const (
	// MaxTables is for the whole database.
	MaxTables = 1000
	// MaxColumns is for one stream.
	MaxColumns = 1000
	// maxNewColumns is for all the streams of one text.
	maxNewColumns = 5000
)

const (
	timeName = "ts"
	// maxName is the length of the longest name that SQL can spell, in bytes.
	maxName = 63
	// clash ends the column of a key whose own name is taken.
	clash = "_1"
)

// missing is a stream that is not there, or a column of one.
type missing struct{ stream, column string }

func (m missing) Error() string {
	what := fmt.Sprintf("there is no stream %q", m.stream)
	if m.column != "" {
		what = fmt.Sprintf("%q has no column %q", m.stream, m.column)
	}
	return fmt.Sprintf("%s, and line protocol makes none beyond %d tables, %d columns in a stream or %d new columns in a request",
		what, MaxTables, MaxColumns, maxNewColumns)
}

func (missing) Unwrap() error { return ErrMissing }

// shorten ends a name that is too long with a checksum of the whole.
func shorten(name string) string {
	if len(name) <= maxName {
		return name
	}
	sum := fmt.Sprintf("_%08x", crc32.ChecksumIEEE([]byte(name)))
	return strings.ToValidUTF8(name[:maxName-len(sum)], "") + sum
}

func tagColumn(key, timeColumn string) string {
	if key == timeColumn || key == column.OffsetName {
		key += clash
	}
	return shorten(key)
}

func fieldColumn(key, timeColumn string, shape *lineprotocol.Shape) string {
	if slices.Contains(shape.TagKeys, key) {
		return shorten(key + clash)
	}
	return tagColumn(key, timeColumn)
}

// timePlace finds the timestamp called ts, or else the first, or returns -1.
func timePlace(columns column.Schema) int {
	isTime := func(c column.Column) bool { return c.Type.Kind.IsTimestamp() && !c.Hidden }
	if place := columns.Index(timeName); place >= 0 && isTime(columns[place]) {
		return place
	}
	return slices.IndexFunc(columns, isTime)
}

var fieldTypes = [...]column.Type{
	lineprotocol.Float:    column.Of(column.Float8),
	lineprotocol.Integer:  column.Of(column.Int8),
	lineprotocol.Unsigned: {Kind: column.Numeric, Precision: 20},
	lineprotocol.Boolean:  column.Of(column.Bool),
	lineprotocol.String:   column.Of(column.Text),
}

// survey gathers what a text needs.
type survey struct {
	objects *catalog.Catalog
	wanted  define.Extension
	// streams has those that the text names, and nil for a name that can get no columns.
	streams map[string]*surveyed
	added   int
}

type surveyed struct {
	name, time string
	has        map[string]bool
}

// Missing returns the streams and columns that the text needs and objects lacks. A column has
// the type of its first value. If they are too many for one text, it returns none.
func (t *Text) Missing(objects *catalog.Catalog) define.Extension {
	s := &survey{objects: objects, wanted: define.Extension{}, streams: map[string]*surveyed{}}
	if err := t.each(s.line); err != nil {
		return nil
	}
	return s.wanted
}

var errTooMany = errors.New("too many new columns")

func (s *survey) line(p *lineprotocol.Parser) error {
	if p.Err != nil {
		return nil
	}
	stream := s.stream(shorten(p.Shape.Measurement))
	if stream == nil {
		return nil
	}
	for _, key := range p.Shape.TagKeys {
		s.need(stream, tagColumn(key, stream.time), column.Of(column.Text))
	}
	for i := range p.Fields {
		s.need(stream, fieldColumn(p.Fields[i].Key, stream.time, p.Shape), fieldTypes[p.Fields[i].Kind])
	}
	if s.added > maxNewColumns {
		return errTooMany
	}
	return nil
}

func (s *survey) stream(name string) *surveyed {
	stream, seen := s.streams[name]
	if seen {
		return stream
	}
	if s.objects.KindOf(name) == "" {
		stream = &surveyed{name, timeName, map[string]bool{}}
		s.need(stream, timeName, column.Of(column.TimestampTZ))
	} else if t := s.objects.Tables[name]; t != nil && timePlace(t.Columns) >= 0 {
		stream = &surveyed{name, t.Columns[timePlace(t.Columns)].Name, map[string]bool{}}
		for _, c := range t.Columns {
			stream.has[c.Name] = true
		}
	}
	s.streams[name] = stream
	return stream
}

func (s *survey) need(stream *surveyed, name string, t column.Type) {
	if !stream.has[name] {
		stream.has[name] = true
		s.wanted[stream.name] = append(s.wanted[stream.name], column.Column{Name: name, Type: t})
		s.added++
	}
}
