package schedule

import (
	"testing"
	"time"

	"tocsin/engine/spec"
	"tocsin/storage/column"
)

func parse(t *testing.T, text string) *Schedule {
	zone, err := column.LoadZone("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	s, err := Parse(spec.Text{Value: text}, zone)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// 2024-03-04 is a Monday.
func TestDaysAndHours(t *testing.T) {
	for _, c := range []struct {
		schedule, at string
		holds        bool
	}{
		{"Mon-Fri 18:00-06:00", "03-04 05:59", false}, // Sunday's night
		{"Mon-Fri 18:00-06:00", "03-04 18:00", true},
		{"Mon-Fri 18:00-06:00", "03-09 05:59", true}, // Friday's night
		{"Mon-Fri 18:00-06:00", "03-09 06:00", false},
		{"Sat 22:00-2:00", "03-10 01:00", true},
		{"friday - monday", "03-04 23:59", true},
		{"Fri-Mon", "03-05 00:00", false},
		{"Tue, 12:00-24:00", "03-06 23:59", true},
		{"Tue, 12:00-24:00", "03-06 11:59", false},
	} {
		s := parse(t, c.schedule)
		at, err := time.ParseInLocation("2006-01-02 15:04", "2024-"+c.at, s.zone)
		if holds, _ := s.At(at, 0); err != nil || holds != c.holds {
			t.Errorf("%q at %s: %v, %v", c.schedule, c.at, holds, err)
		}
	}
	for _, bad := range []string{"", "Mon,", "Mo", "Mon-Fry", "18:00", "08:00-08:00", "24:00-01:00", "08:00-25:00", "08:60-09:00", "08:00-09:00 Mon"} {
		if _, err := Parse(spec.Text{Value: bad}, time.UTC); err == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}

// Following the times that At gives must be the same as looking every minute, also when the clocks change.
func TestChangesAreNotMissed(t *testing.T) {
	const linger = 20 * time.Minute
	s := parse(t, "Sun 02:15-02:30, Sat 23:00-01:00, 03:30-04:00")
	for _, start := range []time.Time{time.Date(2024, 3, 30, 0, 0, 30, 0, time.UTC), time.Date(2024, 10, 26, 0, 0, 30, 0, time.UTC)} {
		var holds bool
		var until, held time.Time
		for now := start; now.Sub(start) < 48*time.Hour; now = now.Add(time.Minute) {
			if !now.Before(until) {
				holds, until = s.At(now, linger)
			}
			if s.minutes[s.minute(now)] {
				held = now
			}
			if want := now.Sub(held) <= linger; holds != want {
				t.Fatalf("at %v it holds: %v", now, holds)
			}
		}
	}
}
