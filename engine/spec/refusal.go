package spec

import (
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// Refuse returns the error for a bad piece of a definition.
func Refuse(at Text, format string, args ...any) *sqlerr.Error {
	return sqlerr.New(sqlerr.InvalidObjectDefinition, format, args...).At(at.Position)
}

// FindColumn returns the place of a named column of the input.
func (d *Definition) FindColumn(input column.Schema, name Text) (int, error) {
	if place := input.Index(name.Value); place >= 0 {
		return place, nil
	}
	return 0, sqlerr.New(sqlerr.UndefinedColumn, "column %q does not exist in stream %q", name.Value, d.Source.Value).
		At(name.Position).Suggest(name.Value, input.Names(), "Name one of the stream's columns.")
}
