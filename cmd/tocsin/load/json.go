package load

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"tocsin/storage/column"
)

// largestObject is in bytes, and bounds a file that is one object.
const largestObject = 64 << 20

// readJSON sets up the scan of a file of objects. DuckDB only splits it, since
// it would round long numbers.
func (l *loader) readJSON(_ context.Context, f *file) error {
	places := map[string]int{}
	query := func(path string) string {
		return fmt.Sprintf("SELECT json::VARCHAR FROM read_json_objects(%s, format = 'auto', maximum_object_size = %d)", path, largestObject)
	}
	f.scan = func(ctx context.Context, visit visitor) error {
		rows := objects{file: f, places: places, members: map[string]json.RawMessage{}, visit: visit}
		// The first object waits, since it may turn out to be the whole file.
		var first string
		waits := strings.HasPrefix(strings.TrimSpace(f.head), "{")
		err := l.readText(ctx, f, query, 1, func(object []cell) error {
			text := quoteSpecialFloats(object[0].text)
			if waits && first == "" {
				first = strings.Clone(text)
				return nil
			}
			if waits {
				waits = false
				if err := rows.take(first); err != nil {
					return err
				}
			}
			return rows.take(text)
		})
		if err != nil || !waits {
			return err
		}
		list, err := l.unwrap(f, first)
		for i := 0; i < len(list) && err == nil; i++ {
			err = rows.take(string(list[i]))
		}
		return err
	}
	return nil
}

var stringOrSpecialFloat = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|-?(?i:nan|inf(?:inity)?)`)

// quoteSpecialFloats makes JSON of the bare NaN and Infinity that Python writes.
func quoteSpecialFloats(text string) string {
	if !slices.ContainsFunc([]string{"NaN", "nan", "NAN", "Inf", "inf", "INF"}, func(word string) bool { return strings.Contains(text, word) }) ||
		json.Valid(view(text)) {
		return text
	}
	return stringOrSpecialFloat.ReplaceAllStringFunc(text, func(token string) string {
		if token[0] == '"' {
			return token
		}
		return `"` + token + `"`
	})
}

// unwrap returns the rows of a file that is one object: its one list of objects, or else itself.
func (l *loader) unwrap(f *file, object string) (rows []json.RawMessage, err error) {
	lists := map[string]json.RawMessage{}
	others := findLists(json.RawMessage(object), "", lists)
	names := slices.Sorted(maps.Keys(lists))
	// A member for which the table has a column is a value.
	names = slices.DeleteFunc(names, func(name string) bool {
		member, _, _ := strings.Cut(name, ".")
		place := l.table.place(l.renamed(member))
		return place >= 0 && !l.creating && l.table.columns[place].Type.Kind.Class() == column.BytesClass
	})
	name := l.Rows
	switch {
	case name == "$", name == "" && len(names) == 0:
		return []json.RawMessage{json.RawMessage(object)}, nil
	case name == "" && len(names) > 1:
		return nil, fmt.Errorf("the file is one object with several lists: %s\nSay which has the rows with --rows NAME, or give --rows '$' if it is itself the row",
			column.Excerpt([]byte(strings.Join(names, ", "))))
	case name == "":
		name = names[0]
		f.noteOnce("the rows are those of the list %q (--rows)", name)
	case lists[name] == nil:
		return nil, fmt.Errorf("the file has no list of objects named %q", name)
	}
	if len(others) > 0 {
		f.noteOnce("what is outside the list is left out: %s", column.Excerpt([]byte(strings.Join(others, ", "))))
	}
	return rows, json.Unmarshal(lists[name], &rows)
}

var listOfObjects = regexp.MustCompile(`^\[\s*\{`)

// findLists gathers the lists of objects in an object and in those within it, by
// names such as result.items. It returns the names of the other members.
func findLists(object json.RawMessage, prefix string, lists map[string]json.RawMessage) (others []string) {
	const deepest = 3
	var members map[string]json.RawMessage
	if json.Unmarshal(object, &members) != nil {
		return nil // and it is refused as a row
	}
	for _, key := range slices.Sorted(maps.Keys(members)) {
		switch value := members[key]; {
		case listOfObjects.Match(value):
			lists[prefix+key] = value
		case value[0] == '{' && strings.Count(prefix, ".") < deepest:
			others = append(others, findLists(value, prefix+key+".", lists)...)
		default:
			others = append(others, prefix+key)
		}
	}
	return others
}

// objects is one scan of a file's objects.
type objects struct {
	file *file
	// places has the field of each key.
	places  map[string]int
	members map[string]json.RawMessage
	number  int64
	row     []cell
	visit   visitor
}

func (o *objects) take(text string) error {
	o.number++
	clear(o.members)
	if !strings.HasPrefix(text, "{") || json.Unmarshal([]byte(text), &o.members) != nil {
		return fmt.Errorf("row %d is not a JSON object: %s", o.number, column.Excerpt([]byte(text)))
	}
	if err := o.file.addKeys(o.places, o.members, text); err != nil {
		return err
	}
	o.row = o.row[:0]
	for range o.file.fields {
		o.row = append(o.row, cell{shape: absent})
	}
	for key, raw := range o.members {
		if o.row[o.places[key]].shape != absent {
			return fmt.Errorf("row %d has two keys for the column %s", o.number, fold(key))
		}
		o.row[o.places[key]] = jsonCell(raw)
	}
	return o.visit(o.number, o.row)
}

// addKeys gives fields to the keys that are new, in the order of the object's text.
func (f *file) addKeys(places map[string]int, members map[string]json.RawMessage, text string) error {
	const mostKeys = 10000
	known := true
	for key := range members {
		_, ok := places[key]
		known = known && ok
	}
	if known {
		return nil
	}
	if len(places)+len(members) > mostKeys {
		return fmt.Errorf("the objects have more than %d different keys", mostKeys)
	}
	for _, key := range slices.SortedFunc(maps.Keys(members), func(a, b string) int {
		return cmp.Or(strings.Index(text, `"`+a+`"`)-strings.Index(text, `"`+b+`"`), cmp.Compare(a, b))
	}) {
		if _, ok := places[key]; ok {
			continue
		}
		if places[key] = slices.IndexFunc(f.fields, func(d *field) bool { return strings.EqualFold(d.name, key) }); places[key] < 0 {
			places[key], f.fields = len(f.fields), append(f.fields, &field{name: key})
		}
	}
	return nil
}

func jsonCell(raw json.RawMessage) cell {
	switch raw[0] {
	case 'n':
		return cell{shape: absent}
	case '{', '[':
		return cell{string(raw), nested}
	case '"':
		c := cell{shape: quoted}
		_ = json.Unmarshal(raw, &c.text) // the whole object has been checked
		return c
	}
	return cell{string(raw), literal}
}
