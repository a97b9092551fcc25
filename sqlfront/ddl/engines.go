package ddl

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"tocsin/engine/catalog"
	"tocsin/engine/spec"
	"tocsin/sqlfront/parse"
	"tocsin/sqlfront/pgtree"
	"tocsin/sqlfront/plan"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

func planCreateEngine(s plan.Session, stmt *parse.CreateEngine, _ plan.Input) (*plan.Plan, error) {
	return plan.Change(s, "CREATE ENGINE", func(ctx context.Context) ([]sqlerr.Notice, error) {
		def := InSessionZone(s.Zone(), stmt.Definition, s.DB().Catalog())
		return s.DB().Define.CreateEngine(ctx, def, stmt.Replace, stmt.IfNotExists)
	}), nil
}

// InSessionZone returns a copy of a definition that records the session's time
// zone, if that can matter and the definition names none.
func InSessionZone(zone *time.Location, given *spec.Definition, c *catalog.Catalog) *spec.Definition {
	def := *given
	source := c.Readable(def.Source.Value)
	zoned := func(c column.Column) bool { return c.Type.Kind == column.TimestampTZ }
	if zone.String() != "UTC" && source != nil && slices.ContainsFunc(source.Columns, zoned) && !def.Option(spec.OptionTimeZone).Given() {
		name := spec.Text{Value: column.OptionName(zone.String()), Quoted: true}
		def.Options = append(slices.Clip(def.Options), spec.Option{Name: spec.Text{Value: spec.OptionTimeZone}, Value: name})
	}
	return &def
}

func planResetEngine(s plan.Session, stmt *parse.ResetEngine, _ plan.Input) (*plan.Plan, error) {
	return plan.Change(s, "ALTER ENGINE", func(ctx context.Context) ([]sqlerr.Notice, error) {
		return nil, s.DB().Define.ResetEngine(ctx, stmt.Name.Value, stmt.Key, s.Zone())
	}), nil
}

func planShowEngines(s plan.Session, _ *parse.ShowEngines, _ plan.Input) (*plan.Plan, error) {
	return s.Plan(plan.Input{}.Inner(pgtree.SelectAll(plan.SystemSchema, "engines", nil)))
}

func planShowCreateEngine(s plan.Session, stmt *parse.ShowCreateEngine, _ plan.Input) (*plan.Plan, error) {
	return plan.Listing("SHOW", []string{"definition"}, func(_ context.Context, _ *plan.Call, rows *plan.StoredRows) error {
		def, err := DefinitionOf(s.DB().Catalog(), stmt.Name)
		if err == nil {
			rows.AddText(def.SQL())
		}
		return err
	}), nil
}

// DefinitionOf finds the definition of an engine.
func DefinitionOf(c *catalog.Catalog, name spec.Text) (*spec.Definition, error) {
	if e := c.Engines[name.Value]; e != nil {
		return e.Definition, nil
	}
	return nil, sqlerr.New(sqlerr.UndefinedObject, "engine %q does not exist", name.Value).At(name.Position).
		Suggest(name.Value, slices.Sorted(maps.Keys(c.Engines)), "SHOW ENGINES lists them.")
}

var droppable = map[parse.Object]catalog.ObjectKind{
	parse.Engine: catalog.EngineObject, parse.Handler: catalog.HandlerObject,
	parse.Source: catalog.SourceObject, parse.Sink: catalog.SinkObject, parse.Route: catalog.RouteObject,
}

func planDropOwn(s plan.Session, stmt *parse.Drop, _ plan.Input) (*plan.Plan, error) {
	if stmt.What == parse.Mute {
		return planDropMute(s, stmt), nil
	}
	pl := plan.Change(s, "DROP "+strings.ToUpper(string(stmt.What)), func(ctx context.Context) ([]sqlerr.Notice, error) {
		var names, feeds []string
		for _, name := range stmt.Names {
			names = append(names, name.Value)
			e := s.DB().Catalog().Engines[name.Value]
			if stmt.What != parse.Engine || e == nil {
				continue
			}
			if kind := e.Definition.Kind; stmt.EngineKind != "" && stmt.EngineKind != kind {
				return nil, sqlerr.New(sqlerr.WrongObjectType, "engine %q is of the kind %s, not %s", name.Value, kind, stmt.EngineKind).
					At(name.Position).WithHint("Use DROP ENGINE.")
			}
			feeds = append(feeds, name.Value)
		}
		return removingRows(s, feeds, func() ([]sqlerr.Notice, error) {
			return s.DB().Define.Drop(ctx, droppable[stmt.What], names, stmt.IfExists, stmt.Cascade)
		})
	})
	pl.Needs = catalog.AdminRole
	return pl, nil
}

func planBackup(s plan.Session, stmt *parse.Backup, _ plan.Input) (*plan.Plan, error) {
	pl := plan.Command("BACKUP", func(ctx context.Context) error { return s.DB().Backup(ctx, stmt.Directory) })
	pl.Name = "BACKUP"
	return pl, nil
}

func planAlterCluster(s plan.Session, stmt *parse.AlterCluster, _ plan.Input) (*plan.Plan, error) {
	return plan.Change(s, "ALTER CLUSTER", func(context.Context) ([]sqlerr.Notice, error) {
		if stmt.Add {
			return nil, s.DB().AddNode(stmt.Node, stmt.Address)
		}
		return nil, s.DB().DropNode(stmt.Node)
	}), nil
}
