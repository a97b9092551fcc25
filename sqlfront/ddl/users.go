package sqlfront

import (
	"context"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"tocsin/engine/catalog"
	"tocsin/sqlfront/password"
	"tocsin/storage/sqlerr"
)

const roleHint = "A user has one role, given by CREATE USER ... IN ROLE reader, writer or admin."

var roles = []catalog.Role{catalog.ReaderRole, catalog.WriterRole, catalog.AdminRole}

// role returns the role that the session's user has now.
func (s *Session) role() (catalog.Role, error) {
	if s.userID == 0 {
		return catalog.AdminRole, nil
	}
	if u := s.front.db.Catalog().Users[s.user]; u != nil && u.ID == s.userID {
		return u.Role, nil
	}
	return "", sqlerr.New(sqlerr.InvalidAuthorization, "user %q has been dropped", s.user).WithHint("Connect as another user.")
}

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
		value, given := constantText(option.Arg)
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
				err = unsupported("a user in several roles", roleHint)
			} else if !slices.Contains(roles, o.role) {
				err = sqlerr.New(sqlerr.UndefinedObject, "role %q does not exist", o.role).WithHint(roleHint)
			}
		case option.Defname == "canlogin" && value == "true":
			o.login = true
		default:
			// No position: a client would print the line, with the password in it.
			err = unsupported("the option "+strings.ToUpper(option.Defname)+" of a user", roleHint)
		}
		if err != nil {
			return o, err
		}
	}
	return o, nil
}

func (s *Session) userName(role *pg.RoleSpec) string {
	if role.Roletype == pg.RoleSpecType_ROLESPEC_CSTRING {
		return role.Rolename
	}
	if role.Roletype == pg.RoleSpecType_ROLESPEC_PUBLIC {
		return publicSchema
	}
	return s.user
}

func (s *Session) planCreateUser(stmt *pg.CreateRoleStmt) *plan {
	return s.ddl("CREATE ROLE", func(ctx context.Context) ([]sqlerr.Notice, error) {
		o, err := readUserOptions(stmt.Options)
		if err != nil {
			return nil, err
		}
		if stmt.StmtType != pg.RoleStmtType_ROLESTMT_USER && !o.login {
			return nil, unsupported("creating a role", roleHint)
		}
		u := catalog.User{Name: stmt.Role, Role: catalog.ReaderRole}
		if o.role != "" {
			u.Role = o.role
		}
		if o.verifier != nil {
			u.Verifier = *o.verifier
		}
		if err := s.front.db.Define.CreateUser(ctx, u); err != nil {
			return nil, err
		}
		return append(o.notices, s.warnOfLockout()...), nil
	})
}

// warnOfLockout warns if passwords are needed and no admin has one.
func (s *Session) warnOfLockout() []sqlerr.Notice {
	for _, u := range s.front.db.Catalog().Users {
		if u.Role == catalog.AdminRole && u.Verifier != "" {
			return nil
		}
	}
	if !s.front.PasswordRequired() {
		return nil
	}
	return []sqlerr.Notice{sqlerr.Warningf("every new connection now needs a password, and no admin has one").
		WithHint("Run ALTER USER %s PASSWORD '...' on this connection, or start the server with TOCSIN_PASSWORD.", AdminName)}
}

func (s *Session) planAlterUser(stmt *pg.AlterRoleStmt) *plan {
	name := s.userName(stmt.Role)
	pl := s.ddl("ALTER ROLE", func(ctx context.Context) ([]sqlerr.Notice, error) {
		o, err := readUserOptions(stmt.Options)
		if err != nil || o.verifier == nil {
			return nil, err
		}
		db := s.front.db
		users := db.Catalog().Users
		if *o.verifier == "" && users[name] != nil && users[name].Verifier != "" && passwords(users) == 1 {
			return nil, sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "cannot remove the last password").
				WithHint("The server would then trust every connection. Set another password instead.")
		}
		if name == AdminName && users[name] == nil {
			err = db.Define.CreateUser(ctx, catalog.User{Name: name, Role: catalog.AdminRole, Verifier: *o.verifier})
		} else {
			err = db.Define.AlterUser(ctx, name, func(u *catalog.User) { u.Verifier = *o.verifier })
		}
		return append(o.notices, s.warnOfLockout()...), err
	})
	// A password is all that can be altered, and anyone may change their own.
	if name == s.user {
		pl.needs = ""
	}
	return pl
}

func passwords(users map[string]*catalog.User) (n int) {
	for _, u := range users {
		if u.Verifier != "" {
			n++
		}
	}
	return n
}

func (s *Session) planDropUser(stmt *pg.DropRoleStmt) *plan {
	return s.ddl("DROP ROLE", func(ctx context.Context) ([]sqlerr.Notice, error) {
		var names []string
		for _, role := range stmt.Roles {
			names = append(names, s.userName(role.GetRoleSpec()))
		}
		if s.userID != 0 && slices.Contains(names, s.user) {
			return nil, sqlerr.New(sqlerr.ObjectInUse, "current user cannot be dropped").WithHint("Connect as another admin.")
		}
		return s.front.db.Define.Drop(ctx, catalog.UserObject, names, stmt.MissingOk, false)
	})
}
