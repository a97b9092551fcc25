package model

import "slices"

// A scan is a key's newest rows that are within tolerance of the first of them.
type scan struct {
	time    int64
	began   int64 // the running time of its first row
	tags    map[string]bool
	written bool
}

// tagOf returns the place of the row's tag in the list, or -1.
func (e *Engine) tagOf(row entry) int {
	return slices.IndexFunc(e.def.Tags, func(tag string) bool { return e.column(row, e.def.By) == tag })
}

// lastOf returns the key's last row with a tag, if any.
func (e *Engine) lastOf(k *key, tag int) *entry {
	for _, row := range slices.Backward(k.rows) {
		if e.tagOf(row) == tag {
			return &row
		}
	}
	return nil
}

func (e *Engine) lateTag(k *key, row entry) bool {
	last := e.lastOf(k, e.tagOf(row))
	return k.scan != nil && row.time < k.scan.time-e.def.Tolerance || last != nil && row.time < last.time
}

func (e *Engine) takeTag(k *key, row entry) {
	if k.scan == nil || row.time > k.scan.time+e.def.Tolerance {
		e.endScan(k, scanOvertaken)
		k.scan = &scan{time: row.time, began: e.Running, tags: map[string]bool{}}
	}
	e.noteIf(row.time != k.scan.time, scanTolerated)
	k.rows = append(k.rows, row)
	k.scan.tags[e.def.Tags[e.tagOf(row)]] = true
	switch {
	case k.scan.written:
		e.note(scanRepeated)
		e.writeScan(k)
	case !slices.ContainsFunc(e.def.Tags, func(tag string) bool { return !k.scan.tags[tag] }):
		e.endScan(k, scanWhole)
	}
}

// endScan writes the key's scan, unless it has been written.
func (e *Engine) endScan(k *key, cause Effect) {
	if k.scan != nil && !k.scan.written {
		e.note(cause)
		e.writeScan(k)
	}
}

func (e *Engine) writeScan(k *key) {
	values := make([]Value, len(e.def.Tags))
	for tag := range values {
		switch last := e.lastOf(k, tag); {
		case last == nil:
		case e.def.MaxAge > 0 && k.scan.time-last.time > e.def.MaxAge && e.Fault != AgelessTags:
			e.note(tagAged)
		default:
			values[tag] = e.column(*last, e.def.Value)
		}
	}
	k.scan.written = true
	e.write(Output{Time: k.scan.time, Key: k.values, Values: values})
}
