package spec

import (
	"encoding/json"

	"tocsin/storage/column"
)

// OptionTimeZone names the zone of an engine or a handler.
const OptionTimeZone = "time_zone"

// fields is a Definition without its methods.
type fields Definition

// stored is a definition's JSON. The first release wrote no OffsetsEast, and read an
// offset in time_zone as west of Greenwich.
type stored struct {
	*fields
	OffsetsEast bool `json:"offsets_east"`
}

// MarshalJSON implements json.Marshaler.
func (d *Definition) MarshalJSON() ([]byte, error) { return json.Marshal(stored{(*fields)(d), true}) }

// UnmarshalJSON implements json.Unmarshaler. A zone of the first release gets a name that keeps its meaning.
func (d *Definition) UnmarshalJSON(data []byte) error {
	s := stored{fields: (*fields)(d)}
	err := json.Unmarshal(data, &s)
	for i, o := range d.Options {
		if o.Name.Value != OptionTimeZone || s.OffsetsEast {
			continue
		}
		if name := column.OptionName(o.Value.Value); name != o.Value.Value {
			d.Options[i].Value = Text{Value: name, Quoted: true}
		}
	}
	return err
}
