package ddl

import (
	"context"
	"regexp"
	"strconv"
	"strings"
	"time"

	"tocsin/engine/catalog"
	"tocsin/engine/spec"
	"tocsin/sqlfront/parse"
	"tocsin/sqlfront/plan"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

var (
	routeOptions   = []string{"wait", "group_by", "repeat", "max_rate"}
	defaultMaxRate = catalog.Rate{Count: 60, Per: time.Minute}
)

func planCreateRoute(s plan.Session, stmt *parse.CreateRoute, _ plan.Input) (*plan.Plan, error) {
	return plan.Change(s, "CREATE ROUTE", func(ctx context.Context) ([]sqlerr.Notice, error) {
		r := catalog.Route{Name: stmt.Name.Value, Where: stmt.Where, MaxRate: defaultMaxRate, CreatedBy: s.User(), Shown: showRoute(stmt)}
		for _, step := range stmt.Steps {
			after, err := readDuration(step.After, "THEN AFTER", 0)
			if err != nil {
				return nil, err
			}
			r.Steps = append(r.Steps, catalog.Step{After: after, Sinks: step.Sinks})
		}
		for _, option := range stmt.Options {
			if err := readRouteOption(&r, option); err != nil {
				return nil, err
			}
		}
		return s.DB().Alarms.CreateRoute(ctx, r, stmt.Replace)
	}), nil
}

func readRouteOption(r *catalog.Route, option spec.Option) (err error) {
	switch name := option.Name.Value; name {
	case "wait":
		r.Wait, err = readDuration(option.Value, name, 0)
	case "repeat":
		r.Repeat, err = readDuration(option.Value, name, 100*time.Millisecond)
	case "group_by":
		r.GroupBy, err = readColumnList(option.Value)
	case "max_rate":
		r.MaxRate, err = readRate(option.Value)
	default:
		err = spec.Refuse(option.Name, "a route has no option %q", name).Suggest(name, routeOptions, "There are: "+strings.Join(routeOptions, ", ")+".")
	}
	return err
}

var listedColumn = regexp.MustCompile(`^\s*(?:"([^"]+)"|([\pL_][\pL\pN_$]*))\s*$`)

func readColumnList(text spec.Text) (names []string, err error) {
	for part := range strings.SplitSeq(text.Value, ",") {
		m := listedColumn.FindStringSubmatch(part)
		if m == nil {
			return nil, spec.Refuse(text, "invalid value %q for group_by", text.Value).WithHint("List columns, as in group_by = 'site, metric'.")
		}
		names = append(names, m[1]+strings.ToLower(m[2]))
	}
	return names, nil
}

// readRate reads a rate such as '60/minute' or '10/5 minutes'.
func readRate(text spec.Text) (catalog.Rate, error) {
	const most = 1_000_000
	number, span, _ := strings.Cut(text.Value, "/")
	if span = strings.TrimSpace(span); span != "" && (span[0] < '0' || span[0] > '9') {
		span = "1 " + span
	}
	count, badCount := strconv.Atoi(strings.TrimSpace(number))
	per, badSpan := readDuration(spec.Text{Value: span, Quoted: true}, "max_rate", time.Millisecond)
	if badCount != nil || badSpan != nil || count < 1 || count > most {
		return catalog.Rate{}, spec.Refuse(text, "invalid value %q for max_rate", text.Value).
			WithHint("Give from 1 to %d notifications and a span, as in '60/minute' or '10/5 minutes'.", most)
	}
	return catalog.Rate{Count: count, Per: per}, nil
}

func showRoute(stmt *parse.CreateRoute) string {
	text := "CREATE ROUTE " + column.QuoteName(stmt.Name.Value)
	if stmt.Where.Given() {
		text += " WHERE " + stmt.Where.Value
	}
	for _, step := range stmt.Steps {
		if step.After.Given() {
			text += " THEN AFTER " + column.QuoteLiteral(step.After.Value)
		}
		text += " TO " + quoteNames(step.Sinks)
	}
	var options []string
	for _, option := range stmt.Options {
		options = append(options, option.Name.Value+" = "+column.QuoteLiteral(option.Value.Value))
	}
	if options != nil {
		text += " WITH (" + strings.Join(options, ", ") + ")"
	}
	return text
}
