package snapshotfile

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"slices"
	"strings"

	"tocsin/engine/kinds"
	"tocsin/engine/spec"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// Loaded is an engine with the state of a file.
type Loaded struct {
	Header
	Engine  spec.Engine
	Notices []sqlerr.Notice
}

// Load reads the newest whole file of a definition. It returns nil if there is no file.
func (f *Files) Load(def *spec.Definition, input column.Schema) (*Loaded, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	base := f.base(def)
	h, engine, refusal, damage := f.read(base+".snapshot", def, input)
	if damage == nil {
		return &Loaded{Header: h, Engine: engine}, refusal
	}
	h, engine, refusal, older := f.read(base+".old", def, input)
	switch {
	case older == nil:
		warning := sqlerr.Warningf("snapshot file %q is damaged or missing (%v); using %q", base+".snapshot", damage, base+".old")
		return &Loaded{h, engine, []sqlerr.Notice{warning}}, refusal
	case errors.Is(damage, fs.ErrNotExist) && errors.Is(older, fs.ErrNotExist):
		return nil, nil
	}
	return nil, sqlerr.New(sqlerr.DataCorrupted, "the snapshot files of engine %q are damaged", def.Name.Value).
		WithDetail("%s.snapshot: %v\n%s.old: %v", base, damage, base, older).WithHint("Restore them, or remove them to start afresh.")
}

// read loads a file into a new engine. Damage is any error but a refusal.
func (f *Files) read(path string, def *spec.Definition, input column.Schema) (h Header, core spec.Engine, refusal, damage error) {
	file, err := f.FS.Open(path)
	if err != nil {
		return h, nil, nil, err
	}
	defer file.Close()
	sum := crc32.New(castagnoli)
	r := io.TeeReader(bufio.NewReader(file), sum)
	var version int
	if _, err := fmt.Fscanf(r, snapshotLine, &version); err != nil {
		return h, nil, nil, errors.New("it is not a snapshot file")
	}
	if version > snapshotVersion {
		return h, nil, sqlerr.New(sqlerr.FeatureNotSupported, "snapshot file %q has format %d, and this tocsin reads formats up to %d",
			path, version, snapshotVersion).WithHint("Run the newer tocsin that wrote it, or remove the file."), nil
	}
	record := func() ([]byte, error) {
		var length, stored uint32
		short := binary.Read(r, binary.LittleEndian, &length)
		data, err := io.ReadAll(io.LimitReader(r, int64(length)))
		computed := sum.Sum32()
		if errors.Join(short, err, binary.Read(r, binary.LittleEndian, &stored)) != nil || stored != computed {
			return nil, errors.New("it is cut short, or its checksum is wrong")
		}
		return data, nil
	}
	data, err := record()
	if err == nil {
		err = json.Unmarshal(data, &h)
	}
	if err != nil {
		return h, nil, nil, err
	}
	if difference := differ(&h, def, input); difference != "" {
		return h, nil, spec.Refuse(def.Option(spec.OptionSnapshotDir), "snapshot file %q is of a different definition: %s", path, difference).
			WithHint("Create the engine as it was and then replace it, or remove its files to start afresh."), nil
	}
	if core, _, refusal = kinds.Build(def, input); refusal != nil {
		return h, nil, refusal, nil
	}
	for data, err = record(); err == nil && len(data) > 0; data, err = record() {
		if err := core.Load(data); err != nil {
			return h, nil, nil, err
		}
	}
	return h, core, nil, err
}

// differ names the first thing in which a snapshot's engine differs from def.
func differ(h *Header, def *spec.Definition, input column.Schema) string {
	saved, wanted := describeDefinition(h.Definition), describeDefinition(def)
	for i := range saved {
		if saved[i] != wanted[i] {
			return fmt.Sprintf("it has %s, not %s", saved[i], wanted[i])
		}
	}
	for _, c := range h.Input {
		if place := input.Index(c.Name); place >= 0 && input[place].Type != c.Type {
			return fmt.Sprintf("its column %q is %s, not %s", c.Name, c.Type, input[place].Type)
		}
	}
	return ""
}

// describeDefinition spells out the clauses that an engine's state depends on.
func describeDefinition(def *spec.Definition) []string {
	var keys, lookups, carried, metrics, options []string
	for _, l := range def.Lookups {
		text := l.Table.Value + " AS " + l.Name().Value + " USING"
		for _, name := range l.Using {
			text += " " + name.Value
		}
		lookups = append(lookups, text)
	}
	for _, c := range def.Carry {
		carried = append(carried, strings.Join(strings.Fields(c.Expression.Value+" "+c.Name.Value), " "))
	}
	for _, key := range def.Keys {
		keys = append(keys, key.Value)
	}
	for _, m := range def.Metrics {
		text := m.Expression.Value
		for i, clause := range []spec.Text{m.For, m.Until, m.ClearAfter, m.Cooldown, m.Severity, m.Message, m.Label} {
			if clause.Given() {
				text += []string{" FOR ", " UNTIL ", " CLEAR AFTER ", " COOLDOWN ", " SEVERITY ", " MESSAGE ", " AS "}[i] + clause.Value
			}
		}
		metrics = append(metrics, strings.Join(strings.Fields(text), " "))
	}
	for _, o := range def.Options {
		if !slices.Contains(spec.HostOptions, o.Name.Value) {
			options = append(options, o.Name.Value+" = "+o.Value.Value)
		}
	}
	slices.Sort(options)
	list := func(clause string, items ...string) string { return clause + " (" + strings.Join(items, ", ") + ")" }
	return []string{
		list("the kind", string(def.Kind)), list("TIME", def.Time.Value), list("KEY", keys...), list("WINDOW", def.Window.Value),
		list("STEP", def.Step.Value), list("METRICS", metrics...), list("WITH", options...),
		list("WHERE", strings.Join(strings.Fields(def.Where.Value), " ")), list("LOOKUP", lookups...), list("CARRY", carried...),
		list("the pivot", strings.TrimSpace(def.Pivot.SQL())),
	}
}
