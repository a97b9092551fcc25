package ddl

import (
	"context"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"tocsin/engine/catalog"
	"tocsin/sqlfront/parse"
	"tocsin/sqlfront/password"
	"tocsin/sqlfront/pgtree"
	"tocsin/sqlfront/plan"
	"tocsin/storage/sqlerr"
)

var roles = []catalog.Role{catalog.ReaderRole, catalog.WriterRole, catalog.OperatorRole, catalog.AdminRole}

// userOptions are what CREATE USER or ALTER USER says.
type userOptions struct {
	role catalog.Role
	// verifier is nil if no password is given, and empty for PASSWORD NULL.
	verifier *string
	login    bool
	notices  []sqlerr.Notice
}

func readUserOptions(options []*pg.Node) (o userOptions, err error) {
	for _, node := range options {
		option := node.GetDefElem()
		value, given := pgtree.ConstantText(option.Arg)
		switch {
		case option.Defname == "password":
			o.verifier = new(string)
			if value != "" {
				*o.verifier, err = password.Verifier(value)
			} else if given {
				o.notices = append(o.notices, sqlerr.Noticef("empty string is not a valid password, clearing password"))
			}
		case option.Defname == "addroleto":
			list := option.Arg.GetList().GetItems()
			o.role = catalog.Role(list[0].GetRoleSpec().GetRolename())
			if len(list) > 1 {
				err = plan.Unsupported("a user in several roles", plan.RoleHint)
			} else if !slices.Contains(roles, o.role) {
				err = sqlerr.New(sqlerr.UndefinedObject, "role %q does not exist", o.role).WithHint(plan.RoleHint)
			}
		case option.Defname == "canlogin" && value == "true":
			o.login = true
		default:
			// No position: a client would print the line, with the password in it.
			err = plan.Unsupported("the option "+strings.ToUpper(option.Defname)+" of a user", plan.RoleHint)
		}
		if err != nil {
			return o, err
		}
	}
	return o, nil
}

func userName(s plan.Session, role *pg.RoleSpec) string {
	if role.Roletype == pg.RoleSpecType_ROLESPEC_CSTRING {
		return role.Rolename
	}
	if role.Roletype == pg.RoleSpecType_ROLESPEC_PUBLIC {
		return plan.PublicSchema
	}
	return s.User()
}

func planCreateUser(s plan.Session, stmt *pg.CreateRoleStmt, in plan.Input) (*plan.Plan, error) {
	return plan.Change(s, "CREATE ROLE", func(ctx context.Context) ([]sqlerr.Notice, error) {
		o, err := readUserOptions(stmt.Options)
		if err != nil {
			return nil, err
		}
		if stmt.StmtType != pg.RoleStmtType_ROLESTMT_USER && !o.login {
			return nil, plan.Unsupported("creating a role", plan.RoleHint)
		}
		if in.Node.(*parse.Postgres).IfNotExists && s.DB().Catalog().Users[stmt.Role] != nil {
			return []sqlerr.Notice{sqlerr.Noticef("role %q already exists, skipping", stmt.Role).WithCode(sqlerr.DuplicateObject)}, nil
		}
		u := catalog.User{Name: stmt.Role, Role: catalog.ReaderRole}
		if o.role != "" {
			u.Role = o.role
		}
		if o.verifier != nil {
			u.Verifier = *o.verifier
		}
		if err := s.DB().Define.CreateUser(ctx, u); err != nil {
			return nil, err
		}
		return append(o.notices, warnOfLockout(s)...), nil
	}), nil
}

// warnOfLockout warns if passwords are needed and no admin has one.
func warnOfLockout(s plan.Session) []sqlerr.Notice {
	for _, u := range s.DB().Catalog().Users {
		if u.Role == catalog.AdminRole && u.Verifier != "" {
			return nil
		}
	}
	if s.DB().Catalog().Passwords() == 0 {
		return nil
	}
	return []sqlerr.Notice{sqlerr.Warningf("every new connection now needs a password, and no admin has one").
		WithHint("Run ALTER USER %s PASSWORD '...' on this connection, or start the server with TOCSIN_PASSWORD.", catalog.AdminName)}
}

func planAlterUser(s plan.Session, stmt *pg.AlterRoleStmt, _ plan.Input) (*plan.Plan, error) {
	name := userName(s, stmt.Role)
	pl := plan.Change(s, "ALTER ROLE", func(ctx context.Context) ([]sqlerr.Notice, error) {
		o, err := readUserOptions(stmt.Options)
		if err != nil || o.verifier == nil {
			return nil, err
		}
		db := s.DB()
		users := db.Catalog().Users
		if *o.verifier == "" && users[name] != nil && users[name].Verifier != "" && db.Catalog().Passwords() == 1 {
			return nil, sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "cannot remove the last password").
				WithHint("The server would then trust every connection. Set another password instead.")
		}
		if name == catalog.AdminName && users[name] == nil {
			err = db.Define.CreateUser(ctx, catalog.User{Name: name, Role: catalog.AdminRole, Verifier: *o.verifier})
		} else {
			err = db.Define.AlterUser(ctx, name, func(u *catalog.User) { u.Verifier = *o.verifier })
		}
		return append(o.notices, warnOfLockout(s)...), err
	})
	// A password is all that can be altered, and anyone may change their own.
	if name != s.User() {
		pl.Needs = catalog.AdminRole
	}
	return pl, nil
}

func planDropUser(s plan.Session, stmt *pg.DropRoleStmt, _ plan.Input) (*plan.Plan, error) {
	return plan.Change(s, "DROP ROLE", func(ctx context.Context) ([]sqlerr.Notice, error) {
		var names []string
		for _, role := range stmt.Roles {
			names = append(names, userName(s, role.GetRoleSpec()))
		}
		if !s.Trusted() && slices.Contains(names, s.User()) {
			return nil, sqlerr.New(sqlerr.ObjectInUse, "current user cannot be dropped").WithHint("Connect as another admin.")
		}
		return s.DB().Define.Drop(ctx, catalog.UserObject, names, stmt.MissingOk, false)
	}), nil
}
