package keystate

import (
	"encoding/json"
	"strings"
	"time"

	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// JSON returns a key as a jsonb object by column name.
func (k *Table) JSON(slot int32) string {
	values := column.NewBatch(k.Columns)
	k.Append(values.Columns, slot)
	return string(NewObject(k.Columns.Names()).Append(nil, 0, func(i int) *column.Vector { return values.Columns[i] }))
}

// ParseJSON is the reverse of JSON. It returns one row of the KEY columns.
func (k *Table) ParseJSON(text string) (*column.Batch, error) {
	var members []string
	for _, name := range k.Columns.Names() {
		members = append(members, string(column.AppendJSONString(nil, []byte(name)))+": ...")
	}
	refusal := sqlerr.New(sqlerr.InvalidParameterValue, "%q is not a key of the engine", column.Excerpt([]byte(text))).
		WithHint("Spell it as tocsin.keys does: {%s}.", strings.Join(members, ", "))
	var object map[string]json.RawMessage
	if json.Unmarshal([]byte(text), &object) != nil || object == nil || len(object) != len(k.Columns) {
		return nil, refusal
	}
	key := column.NewBatch(k.Columns)
	for i, v := range key.Columns {
		value, found := object[k.Columns[i].Name]
		var unquoted string
		switch kind := v.Type.Kind; {
		case !found:
			return nil, refusal
		case string(value) == "null":
			v.AppendNull()
			continue
		case kind != column.JSON && kind != column.JSONB && json.Unmarshal(value, &unquoted) == nil:
			value = []byte(unquoted)
		}
		if err := v.ParseText(value, time.UTC); err != nil {
			return nil, refusal.WithDetail("%v", err)
		}
	}
	return key, nil
}
