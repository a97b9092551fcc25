package ddl

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"tocsin/engine/alarmstage"
	"tocsin/engine/catalog"
	"tocsin/engine/spec"
	"tocsin/sqlfront/parse"
	"tocsin/sqlfront/plan"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

func alarmUser(s plan.Session) alarmstage.User {
	role, _ := s.Role() // a user who has just been dropped is no admin
	return alarmstage.User{Name: s.User(), Admin: role == catalog.AdminRole}
}

func planAcknowledge(s plan.Session, stmt *parse.Acknowledge, _ plan.Input) (*plan.Plan, error) {
	return &plan.Plan{Name: "ACKNOWLEDGE", Alters: true, Run: func(ctx context.Context, _ *plan.Call) (_ plan.Outcome, err error) {
		var n int
		var warnings []sqlerr.Notice
		if stmt.All {
			n, warnings, err = s.DB().Alarms.AcknowledgeWhere(ctx, stmt.Where, alarmUser(s), stmt.Note)
		} else {
			n, err = s.DB().Alarms.Acknowledge(ctx, stmt.ID, alarmUser(s), stmt.Note)
		}
		if err == nil {
			s.Changed(warnings)
		}
		return plan.Outcome{Tag: fmt.Sprintf("ACKNOWLEDGE %d", n)}, err
	}}, nil
}

// readDuration reads one of a mute's or route's durations, which is 0 if it is not given.
func readDuration(text spec.Text, what string, least time.Duration) (time.Duration, error) {
	if !text.Given() {
		return 0, nil
	}
	const longest = 100 * 365 * 24 * time.Hour
	micros, err := column.ParseDuration(text.Value)
	if err != nil || micros < least.Microseconds() || micros > longest.Microseconds() {
		return 0, spec.Refuse(text, "invalid duration %q for %s", text.Value, what).
			WithHint("Write one such as '30 seconds' or '2 hours', from %s to 100 years. Months have no fixed length.", least)
	}
	return time.Duration(micros) * time.Microsecond, nil
}

// readTime reads a mute's FROM or UNTIL, which is 0 if it is not given.
func readTime(text spec.Text, zone *time.Location) (int64, error) {
	if !text.Given() {
		return 0, nil
	}
	v := column.NewVector(column.Of(column.TimestampTZ))
	if err := v.ParseText([]byte(text.Value), zone); err != nil {
		return 0, sqlerr.From(err).At(text.Position)
	}
	if t := v.Ints[0]; t == column.InfiniteTimestamp || t == -column.InfiniteTimestamp {
		return 0, spec.Refuse(text, "a mute's times must be finite").WithHint("Leave the clause out instead.")
	}
	return cmp.Or(v.Ints[0], 1), nil
}

func planMuteAlarm(s plan.Session, stmt *parse.MuteAlarm, _ plan.Input) (*plan.Plan, error) {
	return plan.Change(s, "MUTE ALARM", func(ctx context.Context) ([]sqlerr.Notice, error) {
		d, err := readDuration(stmt.For, "FOR", time.Millisecond)
		if err != nil {
			return nil, err
		}
		m := catalog.Mute{Until: s.DB().Now().Add(d).UnixMicro(), Note: stmt.Note}
		return nil, s.DB().Alarms.Shelve(ctx, stmt.ID, m, alarmUser(s), func(m *catalog.Mute) string { return showMute(m, "") })
	}), nil
}

func planCreateMute(s plan.Session, stmt *parse.CreateMute, _ plan.Input) (*plan.Plan, error) {
	return plan.Change(s, "CREATE MUTE", func(ctx context.Context) ([]sqlerr.Notice, error) {
		now := s.DB().Now().UnixMicro()
		m, err := readMute(stmt, s.Zone(), now)
		if err != nil {
			return nil, err
		}
		warnings, err := s.DB().Alarms.CreateMute(ctx, m, stmt.Replace, alarmUser(s))
		if m.Until != 0 && m.Until <= now {
			warnings = append(warnings, sqlerr.Warningf("mute %q has ended already, and is dropped", m.Name).WithHint("Check its UNTIL, and the time zone."))
		}
		return warnings, err
	}), nil
}

func readMute(stmt *parse.CreateMute, zone *time.Location, now int64) (m catalog.Mute, err error) {
	m = catalog.Mute{Name: stmt.Name.Value, Where: stmt.Where, During: stmt.During, While: stmt.While, Same: stmt.Same, Note: stmt.Note}
	if m.From, err = readTime(stmt.From, zone); err != nil {
		return m, err
	}
	if m.Until, err = readTime(stmt.Until, zone); err != nil {
		return m, err
	}
	if m.Linger, err = readDuration(stmt.Linger, "LINGER", 0); err != nil {
		return m, err
	}
	switch length, err := readDuration(stmt.For, "FOR", time.Millisecond); {
	case err != nil:
		return m, err
	case stmt.For.Given() && stmt.Until.Given():
		return m, sqlerr.New(sqlerr.SyntaxError, "a mute has either UNTIL or FOR, not both").At(stmt.For.Position).WithHint("Remove one of them.")
	case stmt.For.Given():
		m.Until = cmp.Or(m.From, now) + length.Microseconds()
	case m.From != 0 && m.Until != 0 && m.Until <= m.From:
		return m, spec.Refuse(stmt.Until, "UNTIL must be later than FROM").WithHint("Check both dates.")
	}
	if stmt.Linger.Given() && !stmt.During.Given() && !stmt.While.Given() {
		return m, spec.Refuse(stmt.Linger, "LINGER needs DURING or WHILE ALARM").WithHint("To have the mute last longer, move its UNTIL.")
	}
	if stmt.Zone.Given() {
		if zone, err = column.OptionZone(stmt.Zone.Value); err != nil {
			return m, spec.Refuse(stmt.Zone, "invalid time zone %q", stmt.Zone.Value).WithHint("Name one such as 'Europe/Berlin'.")
		}
	}
	if stmt.During.Given() {
		m.Zone = zone.String()
	}
	m.Shown = showMute(&m, stmt.Linger.Value)
	return m, nil
}

// showMute spells a mute as a statement that would make it again. linger is as typed.
func showMute(m *catalog.Mute, linger string) string {
	var b strings.Builder
	add := func(keyword, value string, spell func(string) string) {
		if value != "" {
			b.WriteString(" " + keyword + " " + spell(value))
		}
	}
	typed := func(text string) string { return text }
	moment := func(t int64) string {
		if t == 0 {
			return ""
		}
		return time.UnixMicro(t).UTC().Format("2006-01-02 15:04:05.999999-07")
	}
	add("WHERE", cmp.Or(m.Where.Value, showShelved(m.Only)), typed)
	add("FROM", moment(m.From), column.QuoteLiteral)
	add("UNTIL", moment(m.Until), column.QuoteLiteral)
	add("DURING", m.During.Value, column.QuoteLiteral)
	add("TIME ZONE", m.Zone, column.QuoteLiteral)
	add("WHILE ALARM", m.While.Value, typed)
	add("SAME", quoteNames(m.Same), func(list string) string { return "(" + list + ")" })
	add("LINGER", linger, column.QuoteLiteral)
	add("NOTE", m.Note, column.QuoteLiteral)
	return "CREATE MUTE " + column.QuoteName(m.Name) + b.String()
}

func quoteNames(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = column.QuoteName(name)
	}
	return strings.Join(quoted, ", ")
}

// showShelved spells what MUTE ALARM covers as a condition.
func showShelved(only catalog.Shelved) string {
	var key map[string]json.RawMessage
	if json.Unmarshal([]byte(only.Key), &key) != nil {
		return ""
	}
	text := "engine = " + column.QuoteLiteral(only.Engine) + " AND metric = " + column.QuoteLiteral(only.Metric)
	for _, name := range slices.Sorted(maps.Keys(key)) {
		test, quoted := " = "+string(key[name]), ""
		if string(key[name]) == "null" {
			test = " IS NULL"
		} else if json.Unmarshal(key[name], &quoted) == nil {
			test = " = " + column.QuoteLiteral(quoted)
		}
		text += " AND " + column.QuoteName(name) + test
	}
	return text
}

func planDropMute(s plan.Session, stmt *parse.Drop) *plan.Plan {
	return plan.Change(s, "DROP MUTE", func(ctx context.Context) ([]sqlerr.Notice, error) {
		var names []string
		for _, name := range stmt.Names {
			names = append(names, name.Value)
		}
		return s.DB().Alarms.DropMutes(ctx, names, stmt.IfExists, alarmUser(s))
	})
}
