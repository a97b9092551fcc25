package column

import (
	"testing"
	"time"
)

func TestOptionZoneCountsEast(t *testing.T) {
	july := time.Date(2024, 7, 1, 0, 0, 0, 0, time.UTC)
	minutes := func(zone *time.Location) int {
		_, seconds := july.In(zone).Zone()
		return seconds / 60
	}
	for name, want := range map[string]int{
		"+02:00": 120, "-04:00": -240, "-04": -240, "-0400": -240, "+530": 330, "05:30": 330, "5.5": 330, "-00:30": -30,
		"UTC+2": 120, "utc +2": 120, "GMT-04:00": -240, "CET+1": 60, "EST-5": -300,
		"UTC": 0, "europe/berlin": 120, "Etc/GMT+4": -240, "EST5": -300, "CET-1": 60, "<+02>-02": 120,
	} {
		zone, err := OptionZone(name)
		if err != nil || minutes(zone) != want {
			t.Fatalf("%s: got %v, %v, want %d minutes", name, zone, err, want)
		}
		for _, read := range []func(string) (*time.Location, error){LoadZone, OptionZone} {
			if again, err := read(zone.String()); err != nil || minutes(again) != want {
				t.Errorf("%s: its name %s is read as %v, %v", name, zone, again, err)
			}
		}
	}
	for _, name := range []string{"", "+24:00", "+02:60", "Mars/Olympus", "local"} {
		if zone, err := OptionZone(name); err == nil {
			t.Errorf("%q is taken for %v", name, zone)
		}
	}
}
