package sqlfront

import (
	"maps"
	"slices"
	"strings"

	"tocsin/engine/catalog"
	"tocsin/engine/jobs"
	"tocsin/sqlfront/ddl"
	"tocsin/sqlfront/parse"
	"tocsin/sqlfront/plan"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// trySource is tocsin.try_source(name or statement, payload [, topic]).
func (e *env) trySource(args []*string) (column.Source, error) {
	if len(args) < 2 || len(args) > 3 {
		return nil, sqlerr.New(sqlerr.UndefinedFunction, "tocsin.try_source takes two or three arguments, not %d", len(args)).
			WithHint("Call tocsin.try_source(source or definition, payload [, topic]).")
	}
	if args[0] == nil {
		return nil, plan.Unsupported("a parameter or NULL as the source of tocsin.try_source",
			"The result's columns depend on the source, so write it as a literal. The payload and the topic can be parameters.")
	}
	var sample *jobs.Sample
	if args[1] != nil && !e.checking {
		sample = &jobs.Sample{Payload: []byte(*args[1])}
		if len(args) == 3 && args[2] != nil {
			sample.Topic = []byte(*args[2])
		}
	}
	job, err := e.sourceDefinition(*args[0])
	if err != nil {
		return nil, sqlerr.From(err).At(0) // the position is inside the argument, not the query
	}
	rows, notices, err := e.s.front.db.Jobs.Try(job, sample)
	if err != nil {
		return nil, sqlerr.From(err).At(0)
	}
	e.s.notice(notices...)
	return rows, nil
}

func (e *env) sourceDefinition(arg string) (catalog.Job, error) {
	for _, name := range []string{arg, strings.ToLower(arg)} {
		if job := e.catalog.Jobs[name]; job != nil && job.Kind == catalog.Source {
			return *job, nil
		}
	}
	const hint = "Give a source's name, or one CREATE SOURCE statement."
	if !strings.ContainsAny(arg, " \t\r\n") {
		return catalog.Job{}, sqlerr.New(sqlerr.UndefinedObject, "source %q does not exist", arg).Suggest(arg, slices.Sorted(maps.Keys(e.catalog.Jobs)), hint)
	}
	node, err := parse.One(arg)
	if err != nil {
		return catalog.Job{}, err
	}
	if stmt, ok := node.(*parse.CreateJob); ok && stmt.Kind == parse.Source {
		return ddl.JobOf(stmt), nil
	}
	return catalog.Job{}, sqlerr.New(sqlerr.InvalidParameterValue, "tocsin.try_source needs a source").WithHint(hint)
}
