package sqlfront

import (
	"context"
	"strconv"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"tocsin/engine/catalog"
	"tocsin/sqlfront/pgtree"
	"tocsin/sqlfront/plan"
	"tocsin/sqlfront/settings"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// shownSettings is all that SHOW can print, as it was at one moment.
type shownSettings struct {
	values                   *settings.Values
	user, isolation          string
	admin, standby, readOnly bool
}

func (s *Session) shown() shownSettings {
	role, _ := s.Role()
	v := shownSettings{
		values: s.values, user: s.user, admin: role == catalog.AdminRole, standby: s.front.db.Standby(),
		isolation: s.values.DefaultIsolation, readOnly: s.values.DefaultReadOnly,
	}
	if s.txn.tx != nil {
		v.isolation, v.readOnly = s.txn.isolation, s.txn.readOnly
	}
	return v
}

func (v shownSettings) get(name string) (settings.Setting, error) {
	setting, err := v.values.Get(name)
	switch setting.Name {
	case settings.TransactionIsolation:
		setting.Value = v.isolation
	case settings.TransactionReadOnly:
		setting.Value = settings.OnOff(v.readOnly || v.standby)
	case settings.DefaultTransactionReadOnly:
		setting.Value = settings.OnOff(v.values.DefaultReadOnly || v.standby)
	case settings.InHotStandby:
		setting.Value = settings.OnOff(v.standby)
	case settings.IsSuperuser:
		setting.Value = settings.OnOff(v.admin)
	case settings.SessionAuthorization:
		setting.Value = v.user
	}
	return setting, err
}

func (v shownSettings) all() []settings.Setting {
	all := v.values.All()
	for i := range all {
		all[i], _ = v.get(all[i].Name)
	}
	return all
}

// reportSettings tells the client of the reported settings that have changed.
func (s *Session) reportSettings() {
	now := s.shown()
	now.isolation, now.readOnly = "", false // neither is reported
	if now == s.reported {
		return
	}
	for _, name := range settings.Reported {
		setting, _ := now.get(name)
		if s.reported.values != nil {
			if old, _ := s.reported.get(name); old == setting {
				continue
			}
		}
		s.client.ParameterStatus(name, setting.Value)
	}
	s.reported = now
}

// set changes a setting: to the end of the transaction if local, else for the
// session, once the transaction commits.
func (s *Session) set(name, value string, local bool) error {
	switch strings.ToLower(name) {
	case settings.TransactionIsolation:
		return s.setIsolation(value)
	case settings.TransactionReadOnly:
		return s.setReadOnly(value)
	case settings.Role, settings.SessionAuthorization:
		if value == s.user || value == "none" {
			return nil
		}
		return plan.Unsupported("acting as another user", "Connect as that user.")
	}
	values, err := s.values.With(name, value)
	if err != nil {
		return err
	}
	if !local {
		lasting := values
		if s.lasting != s.values {
			if lasting, err = s.lasting.With(name, value); err != nil {
				return err
			}
		}
		s.lasting = lasting
	}
	s.values = values
	return nil
}

func (s *Session) reset(name string, local bool) error {
	if strings.EqualFold(name, settings.SessionAuthorization) {
		return nil
	}
	value, err := s.initial.ResetValue(name)
	if err != nil {
		return err
	}
	return s.set(name, value, local)
}

func (s *Session) planSet(stmt *pg.VariableSetStmt, _ plan.Input) (*plan.Plan, error) {
	tag := "SET"
	if stmt.Kind == pg.VariableSetKind_VAR_RESET || stmt.Kind == pg.VariableSetKind_VAR_RESET_ALL {
		tag = "RESET"
	}
	return plan.Command(tag, func(context.Context) error {
		if stmt.IsLocal {
			s.warnIfAlone("SET LOCAL")
		}
		switch stmt.Kind {
		case pg.VariableSetKind_VAR_SET_VALUE:
			value, err := settingValue(stmt)
			if err != nil {
				return err
			}
			return s.set(stmt.Name, value, stmt.IsLocal)
		case pg.VariableSetKind_VAR_SET_DEFAULT, pg.VariableSetKind_VAR_RESET:
			return s.reset(stmt.Name, stmt.IsLocal)
		case pg.VariableSetKind_VAR_RESET_ALL:
			s.values, s.lasting = s.initial, s.initial
			return nil
		case pg.VariableSetKind_VAR_SET_CURRENT:
			current, err := s.shown().get(stmt.Name)
			if err != nil {
				return err
			}
			return s.set(stmt.Name, current.Value, stmt.IsLocal)
		}
		switch stmt.Name {
		case "TRANSACTION":
			s.warnIfAlone("SET TRANSACTION")
			return s.setModes(stmt.Args, "")
		case "SESSION CHARACTERISTICS":
			return s.setModes(stmt.Args, "default_")
		}
		return plan.Unsupported("SET "+stmt.Name, "Use BEGIN ISOLATION LEVEL REPEATABLE READ to read one snapshot.")
	}), nil
}

// settingValue joins the values of a SET into one text.
func settingValue(stmt *pg.VariableSetStmt) (string, error) {
	name := strings.ToLower(stmt.Name)
	if len(stmt.Args) > 1 && name != "search_path" && name != "datestyle" {
		return "", sqlerr.New(sqlerr.InvalidParameterValue, "SET %s takes only one argument", stmt.Name).
			WithHint("Put the whole value in single quotes.")
	}
	words := make([]string, len(stmt.Args))
	for i, arg := range stmt.Args {
		if cast := arg.GetTypeCast(); cast != nil {
			return zoneOfInterval(cast.Arg)
		}
		var ok bool
		if words[i], ok = pgtree.ConstantText(arg); !ok {
			return "", sqlerr.New(sqlerr.SyntaxError, "SET takes only constants").WithHint("Use SELECT set_config(name, value, false).")
		}
		if name == "search_path" {
			words[i] = column.QuoteName(words[i])
		}
	}
	return strings.Join(words, ", "), nil
}

// zoneOfInterval gives the interval of SET TIME ZONE INTERVAL '+02:00' in hours.
func zoneOfInterval(literal *pg.Node) (string, error) {
	text, _ := pgtree.ConstantText(literal)
	magnitude, west := strings.CutPrefix(strings.TrimPrefix(text, "+"), "-")
	if _, err := strconv.ParseFloat(magnitude, 64); err == nil {
		return text, nil
	}
	micros, err := column.ParseDuration(magnitude)
	if west {
		micros = -micros
	}
	return strconv.FormatFloat(float64(micros)/3600e6, 'f', -1, 64), err
}

func (s *Session) planShow(stmt *pg.VariableShowStmt, _ plan.Input) (*plan.Plan, error) {
	name := stmt.Name
	if name == "all" {
		return plan.Listing("SHOW", []string{"name", "setting", "description"}, func(_ context.Context, _ *plan.Call, rows *plan.StoredRows) error {
			for _, setting := range s.shown().all() {
				rows.AddText(setting.Name, setting.Value, setting.Description)
			}
			return nil
		}), nil
	}
	setting, err := s.values.Get(name)
	if err != nil {
		return nil, err
	}
	return plan.Listing("SHOW", []string{setting.Name}, func(_ context.Context, _ *plan.Call, rows *plan.StoredRows) error {
		setting, err := s.shown().get(name)
		rows.AddText(setting.Value)
		return err
	}), nil
}

func (s *Session) planDiscard(stmt *pg.DiscardStmt, _ plan.Input) (*plan.Plan, error) {
	target := stmt.Target
	tag := strings.ReplaceAll(target.String(), "_", " ")
	return plan.Command(tag, func(context.Context) error {
		// Plans follow the catalog, so there are none to discard.
		switch target {
		case pg.DiscardMode_DISCARD_SEQUENCES:
			s.drawn = nil
		case pg.DiscardMode_DISCARD_TEMP:
			s.setTemporary(nil)
		}
		if target != pg.DiscardMode_DISCARD_ALL {
			return nil
		}
		if s.txn.block || s.txn.several {
			return sqlerr.New(sqlerr.ActiveTransaction, "DISCARD ALL cannot run inside a transaction block").WithHint("Send it on its own.")
		}
		s.dropPortals(func(*portal) bool { return true })
		s.dropStatements()
		s.unlisten("")
		s.locks.ReleaseAll()
		s.drawn = nil
		s.values, s.lasting, s.txn.before = s.initial, s.initial, s.initial
		return nil
	}), nil
}
