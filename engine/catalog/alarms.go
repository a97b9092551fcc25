package catalog

import (
	"slices"
	"time"

	"tocsin/engine/spec"
)

// Mute says which alarms page nobody, and when.
type Mute struct {
	ID   uint32 `json:"id"`
	Name string `json:"name"`
	// Where is a condition, or empty. A mute that shelves one alarm has Only instead.
	Where spec.Text `json:"where,omitzero"`
	Only  Shelved   `json:"only,omitzero"`
	// From and Until are microseconds since 1970, or 0 for no bound.
	From   int64     `json:"from,omitempty"`
	Until  int64     `json:"until,omitempty"`
	During spec.Text `json:"during,omitzero"`
	// Zone is that of During, as column.LoadZone reads it.
	Zone      string        `json:"zone,omitempty"`
	While     spec.Text     `json:"while,omitzero"`
	Same      []string      `json:"same,omitempty"`
	Linger    time.Duration `json:"linger,omitempty"`
	Note      string        `json:"note,omitempty"`
	CreatedBy string        `json:"created_by"`
	// Shown is the definition in tocsin.mutes.
	Shown string `json:"shown"`
}

// Shelved is what MUTE ALARM covers.
type Shelved struct {
	Engine string `json:"engine"`
	Metric string `json:"metric"`
	Key    string `json:"key"`
}

// Route says which sinks are told of which alarms.
type Route struct {
	ID        uint32        `json:"id"`
	Name      string        `json:"name"`
	Where     spec.Text     `json:"where,omitzero"`
	Steps     []Step        `json:"steps"`
	GroupBy   []string      `json:"group_by,omitempty"`
	Wait      time.Duration `json:"wait,omitempty"`
	Repeat    time.Duration `json:"repeat,omitempty"`
	MaxRate   Rate          `json:"max_rate"`
	CreatedBy string        `json:"created_by"`
	// Shown is the definition in tocsin.routes.
	Shown string `json:"shown"`
}

// Step is sinks that a route tells together, After the step before.
type Step struct {
	After time.Duration `json:"after,omitempty"`
	Sinks []string      `json:"sinks"`
}

// Rate is at most Count notifications in any span of Per.
type Rate struct {
	Count int           `json:"count"`
	Per   time.Duration `json:"per"`
}

// Tells reports whether any step of the route has the named sink.
func (r *Route) Tells(sink string) bool {
	return slices.ContainsFunc(r.Steps, func(s Step) bool { return slices.Contains(s.Sinks, sink) })
}

// ServesRoutes reports whether the job is a sink that reads no stream.
func (j *Job) ServesRoutes() bool { return j.Kind == Sink && j.Stream == "" }
