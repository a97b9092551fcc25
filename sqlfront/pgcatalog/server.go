package pgcatalog

import (
	"maps"
	"slices"

	"tocsin/engine/catalog"
)

// This file has what belongs to the server or the session, not to a table.

const (
	utf8Encoding     = 6
	internalLanguage = 12
	cCollation       = 950
)

func (c *Catalog) pgNamespace() ([]row, error) {
	return each(c.namespaces(), func(n namespace) row {
		r := row{"oid": n.oid, "nspname": n.name, "nspowner": ownerOID}
		if n == publicSchema && c.state.ForDump {
			// As in a new database of PostgreSQL's, so that the dump says nothing about the schema.
			r["nspowner"], r["nspacl"] = databaseOwner.oid, "{pg_database_owner=UC/pg_database_owner,=U/pg_database_owner}"
		}
		return r
	})
}

func (c *Catalog) namespaces() []namespace {
	return slices.DeleteFunc(slices.Clone(namespaces), func(n namespace) bool { return n == tocsinSchema && c.state.ForDump })
}

var databaseOwner = account{oid: 6171, name: "pg_database_owner", role: catalog.ReaderRole}

func (c *Catalog) pgDatabase() ([]row, error) {
	return []row{{
		"oid": databaseOID, "datname": databaseName, "datdba": ownerOID, "encoding": utf8Encoding, "datlocprovider": "c",
		"datallowconn": true, "datconnlimit": -1, "dattablespace": tablespaceOID, "datcollate": "C", "datctype": "C",
	}}, nil
}

func (c *Catalog) pgTablespace() ([]row, error) {
	return []row{{"oid": tablespaceOID, "spcname": "pg_default", "spcowner": ownerOID}}, nil
}

func (c *Catalog) pgLanguage() ([]row, error) {
	return []row{{"oid": internalLanguage, "lanname": "internal", "lanowner": ownerOID}}, nil
}

func (c *Catalog) pgCollation() ([]row, error) {
	collation := func(oid uint32, name, provider string, locale any) row {
		return row{
			"oid": oid, "collname": name, "collnamespace": catalogSchema.oid, "collowner": ownerOID, "collprovider": provider,
			"collisdeterministic": true, "collencoding": -1, "collcollate": locale, "collctype": locale,
		}
	}
	return []row{collation(100, "default", "d", nil), collation(cCollation, "C", "c", "C"), collation(951, "POSIX", "c", "POSIX")}, nil
}

// account is a row of pg_roles: a user, or one of the three roles.
type account struct {
	oid   uint32
	name  string
	role  catalog.Role
	login bool
}

// ranks lists the roles in the order of their OIDs.
var ranks = []catalog.Role{catalog.ReaderRole, catalog.WriterRole, catalog.AdminRole, catalog.OperatorRole}

func roleOID(role catalog.Role) uint32 { return firstRoleOID + uint32(slices.Index(ranks, role)) }

func (a account) atLeast(role catalog.Role) bool { return a.role.Includes(role) }

func (c *Catalog) accounts() []account {
	all := []account{{ownerOID, databaseName, catalog.AdminRole, true}}
	add := func(a account) {
		if !slices.ContainsFunc(all, func(b account) bool { return b.name == a.name }) {
			all = append(all, a)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.state.Catalog.Users)) {
		if u := c.state.Catalog.Users[name]; name != databaseName {
			all = append(all, account{u.ID, name, u.Role, true})
		}
	}
	add(account{firstRoleOID + uint32(len(ranks)), c.state.User, catalog.AdminRole, true})
	if c.state.ForDump {
		add(databaseOwner)
	}
	for _, role := range ranks {
		add(account{roleOID(role), string(role), role, false})
	}
	return all
}

// hidden stands for any password, or none, as in PostgreSQL.
const hidden = "********"

func (c *Catalog) pgRoles() ([]row, error) {
	return each(c.accounts(), func(a account) row {
		admin := a.atLeast(catalog.AdminRole)
		return row{
			"oid": a.oid, "rolname": a.name, "rolsuper": admin, "rolinherit": true, "rolcreaterole": admin, "rolcreatedb": false,
			"rolcanlogin": a.login, "rolreplication": false, "rolconnlimit": -1, "rolpassword": hidden, "rolbypassrls": false,
		}
	})
}

func (c *Catalog) users() []account {
	return slices.DeleteFunc(c.accounts(), func(a account) bool { return !a.login })
}

func (c *Catalog) pgUser() ([]row, error) {
	return each(c.users(), func(a account) row {
		return row{
			"usename": a.name, "usesysid": a.oid, "usecreatedb": false, "usesuper": a.atLeast(catalog.AdminRole),
			"userepl": false, "usebypassrls": false, "passwd": hidden,
		}
	})
}

func (c *Catalog) pgAuthMembers() ([]row, error) {
	return each(c.users(), func(a account) row { return row{"roleid": roleOID(a.role), "member": a.oid, "grantor": ownerOID} })
}

func (c *Catalog) pgSettings() ([]row, error) {
	return each(ask(c, c.state.Settings), func(s Setting) row {
		return row{"name": s.Name, "setting": s.Value, "unit": orNull(s.Unit), "short_desc": s.Description, "pending_restart": false}
	})
}

func (c *Catalog) pgPreparedStatements() ([]row, error) {
	return each(ask(c, c.state.Prepared), func(p Prepared) row {
		return row{"name": p.Name, "statement": p.Statement, "from_sql": p.FromSQL}
	})
}

func (c *Catalog) pgCursors() ([]row, error) {
	return each(ask(c, c.state.Cursors), func(k Cursor) row {
		return row{"name": k.Name, "statement": k.Statement, "is_holdable": k.Holdable, "is_binary": k.Binary, "is_scrollable": false}
	})
}
