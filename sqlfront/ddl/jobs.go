package sqlfront

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"tocsin/engine/catalog"
	"tocsin/engine/jobs"
	"tocsin/engine/spec"
	"tocsin/engine/subscribe"
	"tocsin/sqlfront/parse"
	"tocsin/storage/sqlerr"
)

var jobKinds = map[parse.Object]catalog.JobKind{parse.Handler: catalog.Handler, parse.Source: catalog.Source, parse.Sink: catalog.Sink}

func (s *Session) planCreateJob(st *prepared, stmt *parse.CreateJob) *plan {
	return s.ddl("CREATE "+strings.ToUpper(string(stmt.Kind)), func(ctx context.Context) (_ []sqlerr.Notice, err error) {
		job := catalog.Job{
			Name: stmt.Name.Value, Kind: jobKinds[stmt.Kind], Stream: stmt.Stream.Value,
			Connector: stmt.Connector.Value, Body: stmt.Body.Value, Options: map[string]string{},
		}
		from := int64(subscribe.NewRows)
		for _, option := range stmt.Options {
			job.Options[option.Name.Value] = option.Value.Value
			if option.Name.Value != spec.OptionOffset || job.Kind == catalog.Source {
				continue
			}
			delete(job.Options, spec.OptionOffset)
			if from, err = strconv.ParseInt(option.Value.Value, 10, 64); err != nil || from < 0 {
				return nil, sqlerr.New(sqlerr.InvalidObjectDefinition, "offset must be a whole number from 0 on").
					At(option.Value.Position).WithHint("Leave it out to start with new rows.")
			}
		}
		exists := stmt.IfNotExists && s.front.db.Catalog().Jobs[job.Name] != nil
		if job.Kind == catalog.Handler && !exists {
			if _, given := job.Options[zoneOption]; !given && s.values.Zone.String() != "UTC" {
				job.Options[zoneOption] = s.values.Zone.String()
			}
			if job.Uses, err = s.checkBody(&job, stmt, st.text); err != nil {
				return nil, err
			}
		}
		ifExists := jobs.Refuse
		if stmt.IfNotExists {
			ifExists = jobs.Skip
		}
		return s.front.db.Jobs.Create(ctx, job, from, ifExists)
	})
}

// checkBody plans a new handler's statements, and returns the other relations that they name.
func (s *Session) checkBody(job *catalog.Job, stmt *parse.CreateJob, text string) (uses []string, err error) {
	t, err := s.table(job.Stream, stmt.Stream.Position)
	if err != nil {
		return nil, err
	}
	h, err := s.front.newHandler(job, t)
	for i := 0; err == nil && i < len(h.statements); i++ {
		if err = h.check(h.statements[i]); err == nil {
			uses = append(uses, h.statements[i].plan.uses...)
		}
	}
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
