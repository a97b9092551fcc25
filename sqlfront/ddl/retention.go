package ddl

import (
	"context"
	"slices"
	"time"

	pg "github.com/pganalyze/pg_query_go/v6"

	"tocsin/engine/catalog"
	"tocsin/sqlfront/pgtree"
	"tocsin/sqlfront/plan"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

var retentionOptions = []string{"retention", "retention_bytes"}

// retentionChange checks the options of a table, and returns what they do.
func retentionChange(t *catalog.Table, options []*pg.Node, reset bool) (func(*catalog.Retention), error) {
	given := map[string]int64{}
	for _, node := range options {
		option := node.GetDefElem()
		name, position := option.Defname, pgtree.At(option.Location)
		text, _ := pgtree.ConstantText(option.Arg)
		var value int64
		var err error
		switch _, twice := given[name]; {
		case !slices.Contains(retentionOptions, name) || option.Defnamespace != "":
			err = sqlerr.New(sqlerr.InvalidParameterValue, "unrecognized parameter %q", name).
				Suggest(name, retentionOptions, "A stream takes retention and retention_bytes.")
		case twice:
			err = sqlerr.New(sqlerr.InvalidParameterValue, "parameter %q specified more than once", name)
		case t.Kind != catalog.Stream:
			err = plan.Unsupported("retention on a table that is not a stream", "DELETE the rows that are no longer needed.")
		case reset:
		case name == "retention":
			value, err = column.ParseDuration(text)
		default:
			value, err = column.ParseBytes(text)
		}
		const longest = 100 * 365 * 24 * time.Hour
		if err == nil && !reset && (value <= 0 || name == "retention" && value > longest.Microseconds()) {
			err = sqlerr.New(sqlerr.InvalidParameterValue, "%s is out of range", name).
				WithHint("Give more than zero, and at most 100 years. RESET (%s) keeps rows for ever.", name)
		}
		if err != nil {
			return nil, sqlerr.From(err).At(position)
		}
		given[name] = value
	}
	return func(r *catalog.Retention) {
		if age, ok := given["retention"]; ok {
			r.Age = time.Duration(age) * time.Microsecond
		}
		if bytes, ok := given["retention_bytes"]; ok {
			r.Bytes = bytes
		}
	}, nil
}

func changesMoreThanRetention(action *pg.Node) bool {
	kind := action.GetAlterTableCmd().GetSubtype()
	return kind != pg.AlterTableType_AT_SetRelOptions && kind != pg.AlterTableType_AT_ResetRelOptions
}

// retainAlarmLog changes the one thing about the alarm log that can be.
func retainAlarmLog(ctx context.Context, s plan.Session, actions []*pg.Node) error {
	var changes []func(*catalog.Retention)
	for _, node := range actions {
		cmd := node.GetAlterTableCmd()
		change, err := retentionChange(catalog.AlarmLog, cmd.Def.GetList().GetItems(), cmd.Subtype == pg.AlterTableType_AT_ResetRelOptions)
		if err != nil {
			return err
		}
		changes = append(changes, change)
	}
	return s.DB().Define.SetRetention(ctx, catalog.AlarmLog.Name, func(r *catalog.Retention) {
		for _, change := range changes {
			change(r)
		}
	})
}
