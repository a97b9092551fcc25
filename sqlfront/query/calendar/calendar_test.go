package calendar_test

import (
	"testing"
	"time"

	"tocsin/sqlfront/query/calendar"
)

// The cases are from PostgreSQL's manual.
func TestDateField(t *testing.T) {
	for _, c := range []struct {
		unit, day string
		want      int64
	}{{"century", "2000-12-16", 20}, {"century", "2001-02-16", 21}, {"isoyear", "2006-01-01", 2005}, {"isodow", "2001-02-18", 7}, {"doy", "2001-02-16", 47}} {
		day, err := time.Parse(time.DateOnly, c.day)
		if got, _ := calendar.DateField(c.unit, day); err != nil || got != c.want {
			t.Errorf("the %s of %s is %d, want %d (%v)", c.unit, c.day, got, c.want, err)
		}
	}
}
