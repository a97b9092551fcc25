package objects_test

import (
	"testing"

	"tocsin/sqlfront/query/objects"
	"tocsin/sqlfront/query/value"
)

func TestTypesAreFoundHoweverTheyAreSpelled(t *testing.T) {
	var names objects.Names
	for spelling, want := range map[string]uint32{"INT": 23, "double precision": 701, "varchar(3)[]": 1015, "timestamp with time zone": 1184} {
		if oid, _ := names.Find(value.Regtype, spelling); oid != want {
			t.Errorf("%s has the OID %d, want %d", spelling, oid, want)
		}
	}
}
