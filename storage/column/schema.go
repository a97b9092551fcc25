package column

// OffsetName is the hidden column that numbers a stream's rows.
const OffsetName = "_offset"

// Column describes one column of a table or a result.
type Column struct {
	Name    string   `json:"name"`
	Type    Type     `json:"type"`
	NotNull bool     `json:"not_null,omitempty"`
	Default *Default `json:"default,omitempty"`
	// Hidden leaves the column out of SELECT *, and of every other list that goes without saying.
	Hidden bool `json:"hidden,omitempty"`
}

// Default is the value of a column that a write leaves out.
type Default struct {
	// Now stands for now(), and Random for gen_random_uuid().
	Now    bool `json:"now,omitempty"`
	Random bool `json:"random,omitempty"`
	// Sequence is the id of the one whose next number is the value.
	Sequence uint32 `json:"sequence,omitempty"`
	// Literal is otherwise the value's text form, in UTC.
	Literal string `json:"literal,omitempty"`
}

// Schema is a list of columns. It is shared, so it is never changed in place.
type Schema []Column

// Index returns the place of the named column, or -1.
func (s Schema) Index(name string) int {
	for i := range s {
		if s[i].Name == name {
			return i
		}
	}
	return -1
}

// Names lists the columns' names.
func (s Schema) Names() []string {
	names := make([]string, len(s))
	for i := range s {
		names[i] = s[i].Name
	}
	return names
}

// Visible lists the places of the columns that are not hidden.
func (s Schema) Visible() []int {
	places := make([]int, 0, len(s))
	for i := range s {
		if !s[i].Hidden {
			places = append(places, i)
		}
	}
	return places
}

// Pick returns the columns at the given places.
func (s Schema) Pick(places []int) Schema {
	picked := make(Schema, len(places))
	for i, p := range places {
		picked[i] = s[p]
	}
	return picked
}
