package alarmstage

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"tocsin/engine/alarm"
	"tocsin/engine/alarm/condition"
	"tocsin/engine/catalog"
	"tocsin/engine/flow"
	"tocsin/engine/spec"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// Alarms is what statements and sinks can do with a database's alarms. Its methods may be called concurrently.
type Alarms struct {
	Counts *Counts
	host   *flow.Host
}

// New gives a host its stage.
func New(host *flow.Host) *Alarms {
	a := &Alarms{Counts: &Counts{events: map[Counted]int64{}}, host: host}
	host.NewStage = func(flows *flow.Set) flow.Stage { return &Stage{host: host, flows: flows, counts: a.Counts} }
	return a
}

// User is who asks for a change.
type User struct {
	Name string
	// Admin is set unless the user is only an operator.
	Admin bool
}

func errNoAlarm(id int64) error {
	return sqlerr.New(sqlerr.UndefinedObject, "alarm %d does not exist", id).WithHint("It may have closed. tocsin.alarms lists the open ones.")
}

// run commits a change that may read the board.
func (a *Alarms) run(ctx context.Context, defines bool, change func(*flow.Commit, *Stage, *alarm.Board) error) ([]sqlerr.Notice, error) {
	flows, err := a.host.Flows()
	if err != nil {
		return nil, err
	}
	return flows.Run(ctx, flow.Request{Tables: flow.Only(catalog.AlarmLog.ID), Defines: defines, Change: func(c *flow.Commit) error {
		board, err := Of(flows).look(c)
		if err != nil {
			return err
		}
		return change(c, Of(flows), board)
	}})
}

// Acknowledge acknowledges one alarm, and returns 0 if someone has already.
func (a *Alarms) Acknowledge(ctx context.Context, id int64, user User, note string) (int, error) {
	return a.acknowledge(ctx, user, note, func(board *alarm.Board) ([]int64, error) {
		if board.Find(id) == nil {
			return nil, errNoAlarm(id)
		}
		return []int64{id}, nil
	})
}

// AcknowledgeWhere acknowledges the alarms of which a condition is true, if it is given, and returns their number.
func (a *Alarms) AcknowledgeWhere(ctx context.Context, where spec.Text, user User, note string) (int, []sqlerr.Notice, error) {
	c, warnings, err := checkCondition(where, true, engineFields(a.host.Latest.Catalog()))
	if err != nil {
		return 0, nil, err
	}
	n, err := a.acknowledge(ctx, user, note, func(board *alarm.Board) ([]int64, error) { return board.Matching(c), nil })
	return n, warnings, err
}

func (a *Alarms) acknowledge(ctx context.Context, user User, note string, find func(*alarm.Board) ([]int64, error)) (n int, err error) {
	_, err = a.run(ctx, false, func(c *flow.Commit, s *Stage, board *alarm.Board) error {
		ids, err := find(board)
		if err == nil {
			_, err = s.begin(c)
		}
		if err != nil {
			return err
		}
		n = board.Acknowledge(ids, user.Name, note)
		return nil
	})
	return n, err
}

func checkCondition(text spec.Text, withState bool, engines map[string]column.Schema) (*condition.Condition, []sqlerr.Notice, error) {
	c, err := condition.Parse(text, withState)
	if err != nil {
		return nil, nil, err
	}
	warnings, err := c.Check(engines)
	return c, warnings, err
}

// OwnFields are those of tocsin's own alarms.
var OwnFields = column.SchemaOf("name", column.Text)

// engineFields returns the key and carried columns of each anomaly engine, the latter as its output has them.
func engineFields(objects *catalog.Catalog) map[string]column.Schema {
	engines := map[string]column.Schema{}
	for name, e := range objects.Engines {
		if e.Definition.Kind != spec.Anomaly {
			continue
		}
		engines[name] = objects.TableByID(e.Source).KeyColumns(e.Definition)
		for _, carried := range e.Definition.Carry {
			// One with no name is a column, which a lookup's name may qualify.
			typed := carried.Expression.Value
			typed = strings.Trim(typed[strings.LastIndexByte(typed, '.')+1:], `"() `)
			for _, c := range objects.TableByID(e.Output).Columns {
				if c.Name == carried.Name.Value || !carried.Name.Given() && strings.EqualFold(c.Name, typed) {
					engines[name] = append(engines[name], c)
				}
			}
		}
	}
	engines[alarm.OwnEngine] = OwnFields
	return engines
}

// An operator makes and drops the mutes that end within this.
const operatorsLimit = 7 * 24 * time.Hour

func (a *Alarms) permit(user User, m *catalog.Mute) error {
	if user.Admin || m.Until != 0 && m.Until <= a.host.Now().Add(operatorsLimit).UnixMicro() {
		return nil
	}
	return sqlerr.New(sqlerr.InsufficientPrivilege, "permission denied: mute %q does not end within a week", m.Name).
		WithHint("An operator makes and drops mutes whose UNTIL or FOR ends within a week. The others need an admin.")
}

// CreateMute adds a mute, or replaces one.
func (a *Alarms) CreateMute(ctx context.Context, m catalog.Mute, replace bool, user User) ([]sqlerr.Notice, error) {
	engines := engineFields(a.host.Latest.Catalog())
	warnings := condition.CheckNames(m.Same, engines)
	for _, text := range []spec.Text{m.Where, m.While} {
		_, more, err := checkCondition(text, false, engines)
		if err != nil {
			return nil, err
		}
		warnings = append(warnings, more...)
	}
	if err := alarm.CheckMute(&m); err != nil {
		return nil, err
	}
	_, err := a.run(ctx, true, func(c *flow.Commit, _ *Stage, _ *alarm.Board) error { return a.putMute(c, m, replace, user) })
	return warnings, err
}

func (a *Alarms) putMute(c *flow.Commit, m catalog.Mute, replace bool, user User) error {
	if err := a.permit(user, &m); err != nil {
		return err
	}
	m.CreatedBy = user.Name
	switch old := c.Catalog.Mutes[m.Name]; {
	case old == nil:
		m.ID = c.NewID()
	case !replace:
		return errExists(catalog.MuteObject, m.Name)
	default:
		if err := a.permit(user, old); err != nil {
			return err
		}
		m.ID = old.ID
	}
	return c.Put(catalog.Object{Mute: &m})
}

func errExists(kind catalog.ObjectKind, name string) error {
	return sqlerr.New(sqlerr.DuplicateObject, "%s %q already exists", kind, name).WithHint("Use CREATE OR REPLACE to change it, or choose another name.")
}

// Shelve makes or replaces the mute alarm_<id>, on an alarm's engine, metric and key. show spells it.
func (a *Alarms) Shelve(ctx context.Context, id int64, m catalog.Mute, user User, show func(*catalog.Mute) string) error {
	_, err := a.run(ctx, true, func(c *flow.Commit, _ *Stage, board *alarm.Board) error {
		shelved := board.Find(id)
		if shelved == nil {
			return errNoAlarm(id)
		}
		m.Name, m.Only = fmt.Sprintf("alarm_%d", id), catalog.Shelved{Engine: shelved.Engine, Metric: shelved.Metric, Key: shelved.Key}
		m.Shown = show(&m)
		return a.putMute(c, m, true, user)
	})
	return err
}

// DropMutes removes mutes.
func (a *Alarms) DropMutes(ctx context.Context, names []string, ifExists bool, user User) ([]sqlerr.Notice, error) {
	return a.run(ctx, true, func(c *flow.Commit, _ *Stage, _ *alarm.Board) error {
		for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
			r := catalog.Reference{Kind: catalog.MuteObject, Name: name}
			if missing := c.Catalog.Find(r); missing != nil && ifExists {
				c.Say(sqlerr.Noticef("%s, skipping", missing.Message))
				continue
			} else if missing != nil {
				return missing.Suggest(name, slices.Sorted(maps.Keys(c.Catalog.Mutes)), "It may have ended. tocsin.mutes lists the others.")
			}
			if err := a.permit(user, c.Catalog.Mutes[name]); err != nil {
				return err
			}
			c.Remove(r)
		}
		return nil
	})
}

// CreateRoute adds a route, or replaces one. Alarms keep their places on a route that is replaced.
func (a *Alarms) CreateRoute(ctx context.Context, r catalog.Route, replace bool) ([]sqlerr.Notice, error) {
	engines := engineFields(a.host.Latest.Catalog())
	_, warnings, err := checkCondition(r.Where, false, engines)
	if err != nil {
		return nil, err
	}
	_, err = a.run(ctx, true, func(c *flow.Commit, _ *Stage, _ *alarm.Board) error {
		if err := checkSinks(c.Catalog, &r); err != nil {
			return err
		}
		switch old := c.Catalog.Routes[r.Name]; {
		case old == nil:
			r.ID = c.NewID()
		case !replace:
			return errExists(catalog.RouteObject, r.Name)
		default:
			r.ID = old.ID
		}
		return c.Put(catalog.Object{Route: &r})
	})
	return append(warnings, condition.CheckNames(r.GroupBy, engines)...), err
}

func checkSinks(objects *catalog.Catalog, r *catalog.Route) error {
	for _, step := range r.Steps {
		for _, name := range step.Sinks {
			switch job := objects.Jobs[name]; {
			case job == nil:
				return sqlerr.New(sqlerr.UndefinedObject, "sink %q does not exist", name).
					Suggest(name, slices.Sorted(maps.Keys(objects.Jobs)), "Create it first, with CREATE SINK and no ON.")
			case !job.ServesRoutes():
				return sqlerr.New(sqlerr.WrongObjectType, "%s %q does not serve routes", job.Kind, name).
					WithHint("A route tells sinks that were created without ON.")
			}
		}
	}
	return nil
}
