package pgcatalog

import (
	"slices"
	"strings"

	"tocsin/engine/catalog"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// The has_*_privilege functions take a user (or not), an object, perhaps a
// column, and a list of privileges. They only report: sessions do the refusing.

func privilegeSignatures(columnType string) string {
	var all []string
	for _, user := range []string{"", "name", "oid"} {
		for _, object := range []string{"text", "oid"} {
			all = append(all, strings.Join([]string{user, object, columnType, "text"}, " "))
		}
	}
	return strings.Join(all, "|")
}

// findAccount reads argument i, or takes the session's user if i is negative.
// An unknown OID gives nil and no error, here and in findClass.
func (c *Catalog) findAccount(in arguments, i int) (*account, error) {
	name := c.state.User
	if i >= 0 {
		name = in.text(i)
	}
	byOID := i >= 0 && in.types[i] == "oid"
	for _, a := range c.accounts() {
		if (byOID && a.oid == in.oid(i)) || (!byOID && a.name == name) {
			return &a, nil
		}
	}
	if byOID {
		return nil, nil
	}
	return nil, sqlerr.New(sqlerr.UndefinedObject, `role "%s" does not exist`, name)
}

// findClass reads argument i: an OID, or a name as SQL spells it. The text of
// a regclass is a name, or an OID if nothing has it.
func (c *Catalog) findClass(in arguments, i int) (*class, error) {
	if in.types[i] == "oid" || (in.types[i] == "regclass" && in.number(i) != 0) {
		return c.classes().byOID[in.oid(i)], nil
	}
	parts := SplitName(in.text(i))
	if parts == nil {
		return nil, sqlerr.New(sqlerr.InvalidName, "invalid name syntax")
	}
	for _, k := range c.classes().all {
		onPath := k.schema == catalogSchema || k.schema == publicSchema
		if k.name == parts[len(parts)-1] && ((len(parts) == 1 && onPath) || (len(parts) > 1 && parts[len(parts)-2] == k.schema.name)) {
			return k, nil
		}
	}
	return nil, sqlerr.New(sqlerr.UndefinedTable, "relation %s does not exist", column.QuoteName(strings.Join(parts, ".")))
}

// anyPrivilege reports whether the user has one of the privileges in the last
// argument. objects counts the arguments between the two.
func (c *Catalog) anyPrivilege(in arguments, objects int, known []string, has func(account, string) bool) (any, error) {
	last := len(in.values) - 1
	a, err := c.findAccount(in, last-objects-1)
	if a == nil {
		return nil, err
	}
	found := false
	for item := range strings.SplitSeq(in.text(last), ",") {
		privilege, option, grant := strings.Cut(strings.ToUpper(strings.TrimSpace(item)), " WITH ")
		if !slices.Contains(known, privilege) || (grant && option != "GRANT OPTION" && option != "ADMIN OPTION") {
			return nil, sqlerr.New(sqlerr.InvalidParameterValue, `unrecognized privilege type: "%s"`, strings.TrimSpace(item))
		}
		found = found || (has(*a, privilege) && (!grant || a.atLeast(catalog.AdminRole)))
	}
	return found, nil
}

// hasTablePrivilege makes a function that takes this many columns: 0 or 1.
func hasTablePrivilege(columns int) func(*Catalog, arguments) (any, error) {
	return func(c *Catalog, in arguments) (any, error) {
		at := len(in.values) - 2
		k, err := c.findClass(in, at-columns)
		if k == nil {
			return nil, err
		}
		if columns == 1 {
			byName := in.types[at] == "text"
			found := slices.ContainsFunc(c.attributes(k), func(a attribute) bool {
				return (byName && a.Name == in.text(at)) || (!byName && int64(a.number) == in.number(at))
			})
			switch {
			case !found && byName:
				return nil, sqlerr.New(sqlerr.UndefinedColumn, `column "%s" of relation "%s" does not exist`, in.text(at), k.name)
			case !found:
				return nil, nil
			}
		}
		return c.anyPrivilege(in, 1+columns, tablePrivileges, k.allows)
	}
}

func hasSchemaPrivilege(c *Catalog, in arguments) (any, error) {
	at := len(in.values) - 2
	byOID := in.types[at] == "oid"
	for _, n := range namespaces {
		if (byOID && n.oid == in.oid(at)) || (!byOID && n.name == in.text(at)) {
			return c.anyPrivilege(in, 1, []string{"USAGE", "CREATE"}, func(a account, privilege string) bool {
				return privilege == "USAGE" || (n == publicSchema && a.atLeast(catalog.AdminRole))
			})
		}
	}
	if byOID {
		return nil, nil
	}
	return nil, sqlerr.New(sqlerr.InvalidSchemaName, `schema "%s" does not exist`, in.text(at))
}

// hasDatabasePrivilege takes any name for the one database, as a login does.
func hasDatabasePrivilege(c *Catalog, in arguments) (any, error) {
	return c.anyPrivilege(in, 1, []string{"CONNECT", "CREATE", "TEMP", "TEMPORARY"}, func(_ account, privilege string) bool {
		return privilege == "CONNECT"
	})
}

func hasRole(c *Catalog, in arguments) (any, error) {
	role, err := c.findAccount(in, len(in.values)-2)
	if role == nil {
		return nil, err
	}
	return c.anyPrivilege(in, 1, []string{"USAGE", "MEMBER"}, func(a account, _ string) bool {
		return a.oid == role.oid || a.atLeast(catalog.AdminRole) || (!role.login && a.atLeast(role.role))
	})
}
