package anomaly

import (
	"strconv"

	"tocsin/engine/expr"
	"tocsin/engine/spec"
	"tocsin/storage/column"
)

// carried is one entry of CARRY, compiled.
type carried struct {
	*expr.Expression
	name string
}

// carry compiles CARRY, and appends its columns to the output's others.
func (b *builder) carry(def *spec.Definition, output column.Schema) (column.Schema, error) {
	for i, written := range def.Carry {
		e, err := b.AddPlain(written.Expression, "CARRY")
		if err != nil {
			return nil, err
		}
		name, at := e.Name, written.Expression
		if written.Name.Given() {
			name, at = written.Name.Value, written.Name
		} else if name == "" {
			name = "carry_" + strconv.Itoa(i)
		}
		if name == "" || name == column.OffsetName || output.Index(name) >= 0 {
			return nil, spec.Refuse(at, "the output cannot have another column named %q", name).WithHint("Give it another name with AS.")
		}
		b.carried, output = append(b.carried, carried{e, name}), append(output, column.Column{Name: name, Type: e.Type})
	}
	return output, nil
}

// rowOf returns the row that an occasion's carried columns and message read: the
// one being judged, or else the key's newest accepted row.
func (e *engine) rowOf(o *occasion) (frame *expr.Frame, at int) {
	if o.onRow {
		return o.frame, o.at
	}
	return e.RecallRow(o.slot), 0
}
