package ddl

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"tocsin/engine/catalog"
	"tocsin/engine/jobs"
	"tocsin/engine/spec"
	"tocsin/engine/subscribe"
	"tocsin/sqlfront/parse"
	"tocsin/sqlfront/plan"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

var jobKinds = map[parse.Object]catalog.JobKind{parse.Handler: catalog.Handler, parse.Source: catalog.Source, parse.Sink: catalog.Sink}

// JobOf returns the job that a statement defines, which has yet to be checked.
func JobOf(stmt *parse.CreateJob) catalog.Job {
	job := catalog.Job{
		Name: stmt.Name.Value, Kind: jobKinds[stmt.Kind], Stream: stmt.Stream.Value, Connector: stmt.Connector.Value, Body: stmt.Body.Value,
		Rows: stmt.Rows, Columns: stmt.Columns, Where: stmt.Where, Options: map[string]string{},
	}
	for _, option := range stmt.Options {
		job.Options[option.Name.Value] = option.Value.Value
	}
	return job
}

func planCreateJob(s plan.Session, stmt *parse.CreateJob, in plan.Input) (*plan.Plan, error) {
	return plan.Change(s, "CREATE "+strings.ToUpper(string(stmt.Kind)), func(ctx context.Context) (_ []sqlerr.Notice, err error) {
		job := JobOf(stmt)
		from := int64(subscribe.NewRows)
		for _, option := range stmt.Options {
			if option.Name.Value != spec.OptionOffset || job.Kind == catalog.Source {
				continue
			}
			delete(job.Options, spec.OptionOffset)
			if from, err = strconv.ParseInt(option.Value.Value, 10, 64); err != nil || from < 0 {
				return nil, sqlerr.New(sqlerr.InvalidObjectDefinition, "offset must be a whole number from 0 on").
					At(option.Value.Position).WithHint("Leave it out to start with new rows.")
			}
		}
		exists := stmt.IfNotExists && s.DB().Catalog().Jobs[job.Name] != nil
		if job.Kind == catalog.Handler && !exists {
			recordZone(job.Options, s.Zone())
			if job.Uses, err = checkBody(s, &job, stmt, in.Text); err != nil {
				return nil, err
			}
		}
		ifExists := jobs.Refuse
		if stmt.IfNotExists {
			ifExists = jobs.Skip
		} else if stmt.OrReplace {
			ifExists = jobs.Replace
		}
		return s.DB().Jobs.Create(ctx, job, from, ifExists)
	}), nil
}

// recordZone gives a handler its zone, or else the session's, by a name that SET TIME ZONE reads alike.
func recordZone(options map[string]string, session *time.Location) {
	name, given := options[spec.OptionTimeZone]
	if !given && session.String() != "UTC" {
		options[spec.OptionTimeZone] = column.OptionName(session.String())
	} else if zone, err := column.OptionZone(name); given && err == nil {
		options[spec.OptionTimeZone] = zone.String()
	}
}

// checkBody plans a new handler's statements, and returns the other relations that they name.
func checkBody(s plan.Session, job *catalog.Job, stmt *parse.CreateJob, text string) (uses []string, err error) {
	t := s.DB().Catalog().Readable(job.Stream)
	if t == nil {
		_, err := plan.Table(s, job.Stream, stmt.Stream.Position)
		return nil, err
	}
	uses, err = s.CheckHandler(job, t)
	if err != nil {
		// A position in the body is one in the statement too, unless quotes were doubled.
		e, start := sqlerr.From(err), stmt.Body.Position-1
		if e.Position > 0 && start >= 0 && strings.HasPrefix(text[start:], job.Body) {
			return nil, e.At(e.Position + start)
		}
		return nil, e.At(0)
	}
	slices.Sort(uses)
	return slices.DeleteFunc(slices.Compact(uses), func(name string) bool { return name == job.Stream }), nil
}
