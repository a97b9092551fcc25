package builtin

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"tocsin/sqlfront/query/host"
	"tocsin/sqlfront/query/value"
	"tocsin/storage/sqlerr"
)

func init() {
	fact := func(f func(host.Facts) datum) impl {
		return func(c *call, _ []datum) datum { return f(c.builder.Facts) }
	}
	register([]entry{
		{sig: "version() text", run: fact(func(f host.Facts) datum { return value.String(f.Version) })},
		{sig: "current_database() name", run: fact(func(f host.Facts) datum { return value.String(f.Database) })},
		{sig: "current_user|session_user() name", run: fact(func(f host.Facts) datum { return value.String(f.User) })},
		{sig: "pg_backend_pid() int4", run: fact(func(f host.Facts) datum { return value.Int(int32(f.BackendPID)) })},
		{sig: "pg_is_in_recovery() bool", run: fact(func(f host.Facts) datum { return value.Truth(f.Standby) })},
		{sig: "pg_client_encoding|getdatabaseencoding() name", run: fact(func(host.Facts) datum { return value.String("UTF8") })},
		{sig: "current_schema() name", run: fact(func(host.Facts) datum { return value.String("public") })},
		{sig: "current_schemas(bool) name[]", run: func(_ *call, a []datum) datum {
			return value.List([]datum{value.String("pg_catalog"), value.String("public")}[1-a[0].Int:])
		}},
		{sig: "current_setting(text) text", flags: session, run: currentSetting},
		{sig: "current_setting(text,bool) text", flags: session, run: currentSetting},
		{sig: "set_config(text,text,bool) text", flags: session | volatile, run: func(c *call, a []datum) datum {
			defer c.builder.lockEnv()()
			return value.String(value.Must(c.builder.env.SetConfig(a[0].Text(), a[1].Text(), a[2].Int != 0)))
		}},
		{sig: "pg_options_to_table(text[]) record", kind: Set, columns: []string{"option_name text", "option_value text"}, run: func(_ *call, a []datum) (rows datum) {
			for _, option := range a[0].Items {
				name, setting, given := strings.Cut(option.Text(), "=")
				rows.Items = append(rows.Items, value.List([]datum{value.String(name), {Bytes: []byte(setting), Null: !given}}))
			}
			return rows
		}},
		{sig: "pg_sleep(float8) void", flags: volatile, run: func(c *call, a []datum) datum {
			select {
			case <-time.After(time.Duration(min(a[0].Float, 1e9) * float64(time.Second))):
			case <-c.ctx.Done():
				value.Check(context.Cause(c.ctx))
			}
			return datum{}
		}},
		{sig: "pg_typeof(any) regtype", render: func(b *Builder, a []Term) Term {
			return Fill(value.Regtype, fmt.Sprintf("CAST(CASE WHEN $1 IS NULL THEN %[1]d ELSE %[1]d END AS $T)", a[0].Type.OID), a[0])
		}},
		{sig: "to_T(text) T for regclass regtype regproc regnamespace regrole", flags: session, run: func(c *call, a []datum) datum {
			oid, found := c.builder.names.Find(c.result, a[0].Text())
			return datum{Int: int64(oid), Null: !found}
		}},
	})
}

// LoadNames reads the names that values of t show, while the Env may still be used.
func (b *Builder) LoadNames(t *value.Type) {
	t.Walk(func(t *value.Type) {
		if t.IsReg() {
			b.names.Name(t, 0)
		}
	})
}

// lockEnv keeps other threads from the Env until the result is called.
func (b *Builder) lockEnv() (unlock func()) {
	if b.runtime == nil {
		return func() {}
	}
	return value.Must(b.runtime.LockSession())
}

func currentSetting(c *call, a []datum) datum {
	defer c.builder.lockEnv()()
	setting, err := c.builder.env.Setting(a[0].Text())
	if sqlerr.Is(err, sqlerr.UndefinedObject) && len(a) > 1 && a[1].Int != 0 {
		return value.Null
	}
	return value.String(value.Must(setting, err))
}

// Candidates returns the catalog's functions of that name, and then the built-in ones.
func (b *Builder) Candidates(name string) []*Function {
	if found, ok := b.catalog[name]; ok {
		return found
	}
	var found []*Function
	for i, supplied := range b.env.Functions(name) {
		f := &Function{Name: name, Result: TypeOf(supplied.Result), Body: supplied.Body}
		f.entry = &entry{sig: fmt.Sprint("catalog", i), flags: session | lax, run: textual(supplied.Call)}
		if supplied.Volatile {
			f.flags |= volatile
		}
		for _, oid := range supplied.Args {
			f.Args = append(f.Args, TypeOf(oid))
		}
		found = append(found, f)
	}
	b.catalog[name] = slices.Concat(found, Named(name))
	return b.catalog[name]
}

// TypeOf returns the type that the catalog means by an OID.
func TypeOf(oid uint32) *value.Type {
	if t := value.ByOID(oid); t != nil {
		return t
	}
	return value.Opaque(oid)
}

func textual(f func([]*string) (*string, error)) impl {
	return func(c *call, a []datum) datum {
		args := make([]*string, len(a))
		for i := range a {
			if !a[i].Null {
				args[i] = new(string(c.AppendText(nil, c.types[i], &a[i])))
			}
		}
		result := func() *string {
			defer c.builder.lockEnv()()
			return value.Must(f(args))
		}()
		if result == nil {
			return value.Null
		}
		return c.ParseText(c.result, []byte(*result))
	}
}

// Names lists what a query can call, for a hint.
func Names() []string {
	var names []string
	for _, f := range All() {
		if !strings.ContainsAny(f.Name, "+-*/<>=~!@#%^&|?") {
			names = append(names, f.Name)
		}
	}
	return slices.Compact(names)
}
