package lookup

import (
	"slices"

	"tocsin/engine/keystate"
	"tocsin/engine/spec"
	"tocsin/storage/column"
)

// Keys has the looked-up values of each of an engine's keys, so that a row finds
// them by its slot. They follow from the tables, and are never saved. A nil Keys is
// that of an engine with no lookups: the methods that keep it up to date do nothing.
type Keys struct {
	*Tables
	keys *keystate.Table
	// values has each column's, by number, and valid counts those that are not NULL.
	values []*keystate.Values
	valid  []int
	// indexes has one for each table, or nil where USING is the engine's KEY.
	indexes []*index
	states  []keyState
	// unmatched counts the keys that have sent, and lack a row in some table.
	unmatched int64

	key      *column.Batch
	interval *column.Vector
	changed  []int
}

type keyState struct {
	// missing has a bit for each table without a row for the key.
	missing uint8
	sent    bool
}

var firstRow = []int32{0}

// NewKeys returns the values of no keys, for tables that Bind has returned and
// whose columns have all been found.
func NewKeys(tables *Tables, keys *keystate.Table) *Keys {
	if tables == nil {
		return nil
	}
	k := &Keys{Tables: tables, key: column.NewBatch(keys.Columns), interval: column.NewVector(column.Of(column.CalendarInterval))}
	k.Restart(keys)
	return k
}

// Restart detaches all keys, and goes on with those of a table.
func (k *Keys) Restart(keys *keystate.Table) {
	if k == nil {
		return
	}
	k.keys, k.values, k.indexes, k.states, k.unmatched = keys, nil, nil, nil, 0
	k.valid = make([]int, len(k.columns))
	for _, c := range k.columns {
		k.values = append(k.values, keystate.NewValues(c.Type))
	}
	for _, table := range k.tables {
		isKey := len(table.using) == len(keys.Columns)
		for place, from := range table.using {
			isKey = isKey && from == origin{place: place}
		}
		var x *index
		if !isKey {
			x = &index{groups: map[string]*group{}}
		}
		k.indexes = append(k.indexes, x)
	}
}

// Attach looks up a key that has just got its slot.
func (k *Keys) Attach(slot int32) {
	if k == nil {
		return
	}
	k.states = keystate.Extend(k.states, int(slot)+1)
	for _, v := range k.values {
		v.Grow(int(slot) + 1)
	}
	k.lookUp(slot)
}

// Detach comes before a key gives up its slot.
func (k *Keys) Detach(slot int32) {
	if k == nil {
		return
	}
	k.leaveIndexes(slot)
	k.setState(slot, keyState{})
	for number, v := range k.values {
		k.count(number, slot, -1)
		v.Clear(slot)
	}
}

// SetSent notes whether a key has an accepted row.
func (k *Keys) SetSent(slot int32, sent bool) {
	if k != nil {
		k.setState(slot, keyState{k.states[slot].missing, sent})
	}
}

// Unmatched is that of spec.Stats.
func (k *Keys) Unmatched() int64 {
	if k == nil {
		return 0
	}
	return k.unmatched
}

func (k *Keys) setState(slot int32, next keyState) {
	if was := k.states[slot]; was.sent && was.missing != 0 {
		k.unmatched--
	}
	if next.sent && next.missing != 0 {
		k.unmatched++
	}
	k.states[slot] = next
}

func (k *Keys) count(number int, slot int32, sign int) {
	if !k.values[number].IsNull(slot) {
		k.valid[number] += sign
	}
}

func (k *Keys) leaveIndexes(slot int32) {
	for _, x := range k.indexes {
		if x != nil {
			x.remove(slot)
		}
	}
}

// lookUp sets a key's values, and lists in changed the columns in which they differ from before.
func (k *Keys) lookUp(slot int32) {
	k.key.Reset()
	k.keys.Append(k.key.Columns, slot)
	k.changed = k.changed[:0]
	for number, v := range k.Join(k.key, firstRow) {
		if !k.values[number].Equal(slot, v, 0) {
			k.count(number, slot, -1)
			k.values[number].Set(slot, v, 0)
			k.count(number, slot, 1)
			k.changed = append(k.changed, number)
		}
	}
	k.setState(slot, keyState{k.missing[0], k.states[slot].sent})
	for n, x := range k.indexes {
		if x != nil {
			x.add(slot, k.usingKey(k.tables[n], k.key, 0, 0))
		}
	}
}

// Edit changes the tables, and returns the slots of the keys that it may concern, in the
// order first seen. Each keeps its old values until it is refreshed.
func (k *Keys) Edit(edits []spec.TableEdit) (slots []int32) {
	for n, x := range k.indexes {
		k.tables[n].edit(edits, n, func(using []byte) {
			if k.keys.Len() == 0 {
				return
			}
			if x == nil {
				slots = append(slots, k.keys.FindPacked(using), k.keys.Second(using))
			} else if g := x.groups[string(using)]; g != nil {
				slots = append(slots, g.slots...)
			}
		})
	}
	slots = slices.DeleteFunc(slots, func(slot int32) bool { return slot == keystate.NoSlot })
	slices.SortFunc(slots, k.keys.Compare)
	return slices.Compact(slots)
}

// Refresh looks a key up anew, and returns the numbers of the columns whose values have
// changed. The list is valid until the next call.
func (k *Keys) Refresh(slot int32) (changed []int) {
	k.leaveIndexes(slot)
	k.lookUp(slot)
	return k.changed
}

// Values returns a column's values by slot, to be read.
func (k *Keys) Values(number int) *keystate.Values { return k.values[number] }

// Length returns a key's value of an integer column, or of an interval in microseconds. It is 0 for NULL.
func (k *Keys) Length(number int, slot int32) int64 {
	values := k.values[number]
	if k.columns[number].Type.Kind != column.CalendarInterval {
		return values.Int(slot)
	}
	if values.IsNull(slot) {
		return 0
	}
	k.interval.Reset()
	values.Gather([]int32{slot}, k.interval)
	return k.interval.Parts(0).Duration()
}

// Gather implements expr.KeyColumns.
func (k *Keys) Gather(number int, slots []int32, out *column.Vector) {
	if k.valid[number] == k.keys.Len() {
		k.values[number].GatherValid(slots, out)
	} else {
		k.values[number].Gather(slots, out)
	}
}

// JSON returns a key's values as a jsonb object with a member for each lookup: an object of
// the columns that the engine reads, or null if the table has no row for the key.
func (k *Keys) JSON(slot int32) string {
	if k == nil {
		return ""
	}
	objects, aliases := column.NewVector(column.Of(column.JSONB)), []string(nil)
	for n, table := range k.tables {
		aliases = append(aliases, table.Name().Value)
		if k.states[slot].missing&(1<<n) != 0 {
			objects.AppendNull()
			continue
		}
		var names []string
		for _, number := range table.read {
			names = append(names, k.columns[number].Name)
		}
		objects.AppendBytes(keystate.NewObject(names).Append(nil, 0, func(i int) *column.Vector {
			v := column.NewVector(k.columns[table.read[i]].Type)
			k.Gather(table.read[i], []int32{slot}, v)
			return v
		}))
	}
	return string(keystate.NewObject(aliases).Append(nil, 0, func(i int) *column.Vector {
		v := column.NewVector(objects.Type)
		v.AppendValue(objects, i)
		return v
	}))
}

// Memory estimates the size of the tables and of the keys' values in bytes.
func (k *Keys) Memory() int64 {
	if k == nil {
		return 0
	}
	total := k.Tables.Memory()
	for _, v := range k.values {
		total += v.Memory(k.keys.Len())
	}
	for _, x := range k.indexes {
		if x != nil {
			total += x.bytes
		}
	}
	return total
}
