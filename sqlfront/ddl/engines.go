package sqlfront

import (
	"context"
	"maps"
	"slices"
	"strings"

	"tocsin/engine/catalog"
	"tocsin/engine/spec"
	"tocsin/sqlfront/parse"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// zoneOption is the option of engines and handlers that names their time zone.
const zoneOption = "time_zone"

func (s *Session) planCreateEngine(stmt *parse.CreateEngine) *plan {
	return s.ddl("CREATE ENGINE", func(ctx context.Context) ([]sqlerr.Notice, error) {
		def := s.inSessionZone(stmt.Definition, s.front.db.Catalog())
		return s.front.db.Define.CreateEngine(ctx, def, stmt.Replace, stmt.IfNotExists)
	})
}

// inSessionZone returns a copy of a definition that records the session's time
// zone, if that can matter and the definition names none.
func (s *Session) inSessionZone(given *spec.Definition, c *catalog.Catalog) *spec.Definition {
	def := *given
	source := c.Tables[def.Source.Value]
	zone := s.values.Zone.String()
	zoned := func(c column.Column) bool { return c.Type.Kind == column.TimestampTZ }
	if zone != "UTC" && source != nil && slices.ContainsFunc(source.Columns, zoned) && !def.Option(zoneOption).Given() {
		def.Options = append(slices.Clip(def.Options), spec.Option{Name: spec.Text{Value: zoneOption}, Value: spec.Text{Value: zone, Quoted: true}})
	}
	return &def
}

func (s *Session) planResetEngine(stmt *parse.ResetEngine) *plan {
	return s.ddl("ALTER ENGINE", func(ctx context.Context) ([]sqlerr.Notice, error) {
		return nil, s.front.db.Define.ResetEngine(ctx, stmt.Name.Value, stmt.Key, s.values.Zone)
	})
}

func (s *Session) planShowEngines() (*plan, error) {
	return s.planSelect(selectAll(systemSchema, "engines", nil), nil)
}

func (s *Session) planShowCreateEngine(name spec.Text) *plan {
	return listing("SHOW", []string{"definition"}, func(_ context.Context, _ *portal, rows *storedRows) error {
		def, err := definitionOf(s.front.db.Catalog(), name)
		if err == nil {
			rows.addText(def.SQL())
		}
		return err
	})
}

func definitionOf(c *catalog.Catalog, name spec.Text) (*spec.Definition, error) {
	if e := c.Engines[name.Value]; e != nil {
		return e.Definition, nil
	}
	return nil, sqlerr.New(sqlerr.UndefinedObject, "engine %q does not exist", name.Value).At(name.Position).
		Suggest(name.Value, slices.Sorted(maps.Keys(c.Engines)), "SHOW ENGINES lists them.")
}

// backtestDefinition reads the first argument of tocsin.backtest.
func (e *env) backtestDefinition(arg string) (*spec.Definition, error) {
	if !strings.ContainsAny(arg, " \t\r\n") {
		if e.catalog.Engines[arg] == nil {
			arg = strings.ToLower(arg)
		}
		return definitionOf(e.catalog, spec.Text{Value: arg})
	}
	node, err := oneStatement(arg)
	if err != nil {
		return nil, err
	}
	if stmt, ok := node.(*parse.CreateEngine); ok {
		return e.s.inSessionZone(stmt.Definition, e.catalog), nil
	}
	return nil, sqlerr.New(sqlerr.InvalidParameterValue, "tocsin.backtest needs an engine").
		WithHint("Give an engine's name, or one CREATE ... ENGINE statement.")
}

var droppable = map[parse.Object]catalog.ObjectKind{
	parse.Engine: catalog.EngineObject, parse.Handler: catalog.HandlerObject,
	parse.Source: catalog.SourceObject, parse.Sink: catalog.SinkObject,
}

func (s *Session) planDropOwn(stmt *parse.Drop) *plan {
	return s.ddl("DROP "+strings.ToUpper(string(stmt.What)), func(ctx context.Context) ([]sqlerr.Notice, error) {
		var names, feeds []string
		for _, name := range stmt.Names {
			names = append(names, name.Value)
			e := s.front.db.Catalog().Engines[name.Value]
			if stmt.What != parse.Engine || e == nil {
				continue
			}
			if kind := e.Definition.Kind; stmt.EngineKind != "" && stmt.EngineKind != kind {
				return nil, sqlerr.New(sqlerr.WrongObjectType, "engine %q is of the kind %s, not %s", name.Value, kind, stmt.EngineKind).
					At(name.Position).WithHint("Use DROP ENGINE.")
			}
			feeds = append(feeds, name.Value)
		}
		return s.removingRows(feeds, func() ([]sqlerr.Notice, error) {
			return s.front.db.Define.Drop(ctx, droppable[stmt.What], names, stmt.IfExists, stmt.Cascade)
		})
	})
}

func (s *Session) planBackup(directory string) *plan {
	pl := command("BACKUP", func(ctx context.Context) error { return s.front.db.Backup(ctx, directory) })
	pl.name, pl.needs = "BACKUP", catalog.AdminRole
	return pl
}

func (s *Session) planAlterCluster(stmt *parse.AlterCluster) *plan {
	return s.ddl("ALTER CLUSTER", func(context.Context) ([]sqlerr.Notice, error) {
		if stmt.Add {
			return nil, s.front.db.AddNode(stmt.Node, stmt.Address)
		}
		return nil, s.front.db.DropNode(stmt.Node)
	})
}
