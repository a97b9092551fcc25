// Package schedule is the days and hours of a mute's DURING, on the wall clock of a
// time zone. It knows nothing of alarms.
package schedule

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"tocsin/engine/spec"
)

const (
	day  = 24 * 60
	week = 7 * day
)

// Schedule is a set of the minutes of a week.
type Schedule struct {
	// minutes starts on Sunday, as time.Weekday does.
	minutes [week]bool
	zone    *time.Location
}

var (
	partPattern = regexp.MustCompile(`^(?:([a-z]+)(?:\s*-\s*([a-z]+))?)?\s*(?:(\d\d?):([0-5]\d)\s*-\s*(\d\d?):([0-5]\d))?$`)
	dayNames    = []string{"sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday"}
)

// Parse reads a list such as 'Mon-Fri 18:00-06:00, Sat-Sun'.
func Parse(text spec.Text, zone *time.Location) (*Schedule, error) {
	s := &Schedule{zone: zone}
	for part := range strings.SplitSeq(text.Value, ",") {
		part = strings.TrimSpace(part)
		added := s.add(strings.ToLower(part))
		if !added {
			return nil, spec.Refuse(text, "invalid schedule %q", part).
				WithHint("Give days, hours or both, as in 'Mon-Fri 18:00-06:00, Sat-Sun'. A whole day is 00:00-24:00.")
		}
	}
	return s, nil
}

// add reports whether part is valid.
func (s *Schedule) add(part string) bool {
	m := partPattern.FindStringSubmatch(part)
	if m == nil || part == "" {
		return false
	}
	first, last, from, to := 0, 6, 0, day
	if m[1] != "" {
		first, last = dayNamed(m[1]), dayNamed(m[1])
	}
	if m[2] != "" {
		last = dayNamed(m[2])
	}
	if m[3] != "" {
		from, to = minuteOfDay(m[3], m[4]), minuteOfDay(m[5], m[6])
	}
	if first < 0 || last < 0 || from >= day || to > day || from == to {
		return false
	}
	if to < from {
		to += day
	}
	for d := first; d <= first+(last-first+7)%7; d++ {
		for minute := from; minute < to; minute++ {
			s.minutes[(d*day+minute)%week] = true
		}
	}
	return true
}

func dayNamed(name string) int {
	return slices.IndexFunc(dayNames, func(full string) bool { return len(name) >= 3 && strings.HasPrefix(full, name) })
}

func minuteOfDay(hour, minute string) int {
	h, _ := strconv.Atoi(hour) // the pattern has let only digits through
	m, _ := strconv.Atoi(minute)
	return h*60 + m
}

func (s *Schedule) minute(t time.Time) int {
	t = t.In(s.zone)
	return int(t.Weekday())*day + t.Hour()*60 + t.Minute()
}

// stretch reports whether the schedule holds at t, and a later time before which that does not change.
func (s *Schedule) stretch(t time.Time) (holds bool, end time.Time) {
	minute, n := s.minute(t), 1
	for n < week && s.minutes[(minute+n)%week] == s.minutes[minute] {
		n++
	}
	end = t.Truncate(time.Minute).Add(time.Duration(n) * time.Minute)
	if _, change := t.In(s.zone).ZoneBounds(); !change.IsZero() && change.Before(end) {
		end = change
	}
	return s.minutes[minute], end
}

// At reports whether the schedule holds at t or has within linger before it, and a later time before which that does not change.
func (s *Schedule) At(t time.Time, linger time.Duration) (holds bool, until time.Time) {
	linger = min(linger, 2*week*time.Minute) // every schedule holds within that
	holds, until = s.stretch(t)
	for from := t.Add(-linger); !holds && from.Before(t); {
		held, end := s.stretch(from)
		if held {
			return true, end.Add(linger)
		}
		from = end
	}
	return holds, until
}
