package builtin

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unsafe"

	"tocsin/sqlfront/query/host"
	"tocsin/sqlfront/query/objects"
	"tocsin/sqlfront/query/value"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

const (
	// maxSQL bounds the SQL of one expression, which repeats operands here and there.
	maxSQL = 32 << 20
	// maxFolded is the largest computed constant that replaces its computation.
	maxFolded = 16 << 10
	// maxFoldTime is when a slow function gives up, and is left to the running query.
	maxFoldTime = 200 * time.Millisecond
	// maxFixedScale leaves a numeric of fixed scale room for its whole part.
	maxFixedScale = 18
)

// Term is a typed piece of DuckDB's SQL, which can stand as an operand.
type Term struct {
	SQL  string
	Type *value.Type
	// Const is the value, if it is known already.
	Const *value.Datum

	// micros is the SQL of a million times the term, and floor that of its
	// floor, where integers can compute them. Charts bucket time this way.
	micros, floor string
}

// Shortcuts lists what a function of t may use in place of t's SQL. Each follows
// from t's value, and must be in a GROUP BY that has t.
func (t Term) Shortcuts() (terms []Term) {
	for _, sql := range []string{t.micros, t.floor} {
		if sql != "" {
			terms = append(terms, Raw(value.Int8, sql))
		}
	}
	return terms
}

// volatileMark is the last argument of a call that DuckDB must make anew for each row.
const volatileMark = "random()"

// Volatile reports whether writing the term twice may give two values.
func (t Term) Volatile() bool {
	return t.Const == nil && strings.Contains(t.SQL, ", "+volatileMark+")")
}

// Once gives use a term that stands for operand, and that it may write many times.
func Once(operand Term, use func(Term) Term) Term {
	if !operand.Volatile() {
		return use(operand)
	}
	const name = "once.f1"
	body := use(Raw(operand.Type, name))
	if strings.Contains(body.SQL, "(SELECT ") { // DuckDB has no subqueries in a lambda
		panic(value.Unsupported("a subquery in a CASE, IN or NULLIF whose operand is random").WithHint("Compute the operand in a subquery in FROM."))
	}
	return Fill(body.Type, "invoke(lambda once: $1, struct_pack(f1 := $2))", body, operand)
}

// Runtime makes Go functions callable from SQL, as duck.Job does.
type Runtime interface {
	Function(args []*value.Type, result *value.Type, start value.Starter) func(args ...string) string
	// LockSession returns when the Env may be used, which it then may until unlock is called.
	LockSession() (unlock func(), err error)
}

// Builder writes the terms of one statement.
type Builder struct {
	Facts host.Facts

	env     host.Env
	names   objects.Names
	runtime Runtime
	calls   map[string]func(...string) string
	catalog map[string][]*Function

	foldedBytes int
	// changesSettings is set after a set_config, whose effect later calls must see.
	changesSettings bool
	// CallsVolatile is set if running the statement twice may differ from running it once.
	CallsVolatile bool
}

// NewBuilder returns a builder. Without a runtime its SQL cannot be run.
func NewBuilder(env host.Env, runtime Runtime) *Builder {
	b := &Builder{Facts: env.Facts(), env: env, runtime: runtime}
	b.calls, b.catalog = map[string]func(...string) string{}, map[string][]*Function{}
	b.names.Env, b.names.LockEnv = env, b.lockEnv
	if b.Facts.Zone == nil {
		b.Facts.Zone = time.UTC
	}
	return b
}

// Codec returns a codec for the statement's time zone and catalog.
func (b *Builder) Codec() value.Codec { return value.Codec{Zone: b.Facts.Zone, Names: &b.names} }

// call is what a Go function knows besides its arguments. It belongs to one thread.
type call struct {
	value.Codec
	builder *Builder
	ctx     context.Context
	// reserve is called before building a result far larger than the arguments.
	reserve func(bytes int)
	types   []*value.Type
	result  *value.Type
	// buffer is empty at each row, to build the result in.
	buffer []byte
	// cached is what cacheKey was compiled to: a pattern, a format, a zone.
	cacheKey string
	cached   any
}

// expect refuses a string of that size if it is too long, or there is no memory for it.
func (c *call) expect(bytes int64) {
	value.CheckBytes(bytes)
	c.reserve(int(bytes))
}

// expectItems is expect for an array that has grown to n items.
func (c *call) expectItems(n int) {
	value.CheckItems(n)
	if n%4096 == 0 {
		c.reserve(n * int(unsafe.Sizeof(datum{})))
	}
}

// built returns a result that was appended to c.buffer.
func (c *call) built(b []byte) datum {
	c.buffer = b[:0]
	return value.Bytes(b)
}

// cache returns compile's result for key, remembered from the last row if it can be.
func cache[T any](c *call, key []byte, compile func(string) T) T {
	if c.cached == nil || c.cacheKey != string(key) {
		c.cached = compile(string(key))
		c.cacheKey = string(key)
	}
	return c.cached.(T)
}

func (b *Builder) evaluator(ctx context.Context, reserve func(int), e *entry, types []*value.Type, result *value.Type) value.Evaluator {
	c := &call{Codec: b.Codec(), builder: b, ctx: ctx, reserve: reserve, types: types, result: result}
	return func(a []datum, result *datum) {
		if e.flags&lax == 0 {
			for i := range a {
				if a[i].Null {
					*result = value.Null
					return
				}
			}
		}
		*result = e.run(c, a)
	}
}

// Apply calls a scalar or set-returning function on arguments of its Params.
// The term of a set is an array.
func (b *Builder) Apply(m Match, args []Term) Term {
	result := m.Returns
	if m.Kind == Set {
		result = result.General().List()
	}
	return b.apply(m.Name+"/"+m.sig, m.entry, result, args...)
}

// Call is Apply for a function that is known to take such arguments. It may be private.
func (b *Builder) Call(name string, args ...Term) Term {
	m := Resolve(functions[name], Types(args), true)[0]
	args = slices.Clone(args)
	for i := range args {
		args[i] = b.Cast(args[i], m.Params[i])
	}
	return b.Apply(m, args)
}

// apply computes e. Calls with the same key and arguments get the same SQL, so that
// DuckDB sees which expressions are equal.
func (b *Builder) apply(key string, e *entry, result *value.Type, args ...Term) Term {
	if b.changesSettings && e.flags&session != 0 {
		e = &entry{run: e.run, flags: e.flags | volatile}
	}
	b.CallsVolatile = b.CallsVolatile || e.flags&volatile != 0
	b.changesSettings = b.changesSettings || e.flags&(session|volatile) == session|volatile
	// Folding cannot be cancelled, so it is kept to small values.
	if b.foldedBytes < value.MaxBytes && !slices.ContainsFunc(args, func(t Term) bool { return t.Const != nil && size(t.Const) > maxFolded }) {
		if folded := b.fold(e, result, args); folded != nil {
			if b.foldedBytes += size(folded); size(folded) <= maxFolded {
				return b.Literal(result, *folded)
			}
		}
	}
	var t Term
	if e.render != nil {
		t = e.render(b, args)
	}
	switch {
	case t.SQL != "":
	case e.sql != "" && (e.flags&zoned == 0 || value.IsUTC(b.Facts.Zone)):
		t = Fill(result, e.sql, args...)
	default:
		t = b.callGo(key, e, result, args)
	}
	return t
}

func size(d *datum) int {
	n := len(d.Bytes)
	for i := range d.Items {
		n += 8 + size(&d.Items[i])
	}
	return n
}

// fold returns the value of a call on constants. It leaves an error to the
// running query, which may never get there.
func (b *Builder) fold(e *entry, result *value.Type, args []Term) (folded *datum) {
	if e.run == nil || e.flags&volatile != 0 {
		return nil
	}
	row := make([]datum, len(args))
	for i, arg := range args {
		if arg.Const == nil {
			return nil
		}
		row[i] = *arg.Const
	}
	ctx, cancel := context.WithTimeout(context.Background(), maxFoldTime)
	defer cancel()
	err := value.Try(func() {
		var d datum
		b.evaluator(ctx, refuseLarge, e, Types(args), result)(row, &d)
		value.CheckBytes(len(d.Bytes))
		folded = &d
	})
	if sqlerr.Is(err, sqlerr.QueryCanceled) {
		b.foldedBytes = value.MaxBytes
	}
	return folded
}

// refuseLarge leaves a large value to the running query, where memory is counted.
func refuseLarge(bytes int) {
	if bytes > 64*maxFolded {
		value.Raise(sqlerr.OutOfMemory, "the value is too large to be a constant")
	}
}

func (b *Builder) callGo(key string, e *entry, result *value.Type, args []Term) Term {
	types := Types(args)
	for _, t := range append(types[:len(types):len(types)], result) {
		t.Walk(func(t *value.Type) {
			key += fmt.Sprint(" ", t.OID, t.Rep, t.Scale, t.Lower(), t.Fields)
		})
	}
	// Each place in the statement gets its own state, and its own share of memory.
	sql := unlikeNames(SQLs(args))
	key += fmt.Sprint(sha256.Sum256([]byte(strings.Join(sql, ","))))
	write := b.calls[key]
	if write == nil && b.runtime == nil {
		head := "call" + strconv.Itoa(len(b.calls)) + "("
		write = func(args ...string) string { return head + strings.Join(args, ", ") + ")" }
	} else if write == nil {
		write = b.runtime.Function(types, result, func(ctx context.Context, reserve func(int)) value.Evaluator {
			return b.evaluator(ctx, reserve, e, types, result)
		})
	}
	b.calls[key] = write
	if e.flags&volatile != 0 {
		sql = append(sql, volatileMark)
	}
	return Raw(result, write(sql...))
}

var bareColumn = regexp.MustCompile(`^\w+\.(\w+)$`)

// unlikeNames hides the second of two columns of one name. When DuckDB copies a
// call, it takes the names of columns for those of the arguments.
func unlikeNames(args []string) []string {
	seen := map[string]bool{}
	for i, arg := range args {
		if m := bareColumn.FindStringSubmatch(arg); m != nil && seen[m[1]] {
			args[i] = "(CASE WHEN " + arg + " IS NOT NULL THEN " + arg + " END)"
		} else if m != nil {
			seen[m[1]] = true
		}
	}
	return args
}

// Raw returns a term for SQL that has that type.
func Raw(t *value.Type, sql string) Term {
	if len(sql) > maxSQL {
		panic(sqlerr.New(sqlerr.StatementTooComplex, "the statement is too complex").WithHint("Split it, or nest fewer expressions."))
	}
	return Term{SQL: sql, Type: t}
}

// Fill returns a term for a template in which $1 to $9 stand for the arguments,
// and $T for the type.
func Fill(t *value.Type, template string, args ...Term) Term {
	var sql strings.Builder
	for {
		before, after, found := strings.Cut(template, "$")
		if sql.WriteString(before); !found {
			return Raw(t, sql.String())
		}
		if template = after[1:]; after[0] == 'T' {
			sql.WriteString(t.SQL())
		} else {
			sql.WriteString(args[after[0]-'1'].SQL)
		}
	}
}

// Types lists the terms' types.
func Types(terms []Term) []*value.Type {
	types := make([]*value.Type, len(terms))
	for i := range terms {
		types[i] = terms[i].Type
	}
	return types
}

// SQLs lists the terms' SQL.
func SQLs(terms []Term) []string {
	sql := make([]string, len(terms))
	for i := range terms {
		sql[i] = terms[i].SQL
	}
	return sql
}

// Literal returns a constant, which keeps d. A numeric gets a fixed scale if it can.
func (b *Builder) Literal(t *value.Type, d value.Datum) Term {
	if t.Is(value.Numeric) && !d.Null {
		t = value.Numeric
		if whole, scale, ok := value.NumericSize(d.Bytes); ok && scale <= maxFixedScale && whole <= value.MaxDecimalDigits-maxFixedScale {
			t = value.Decimal(scale)
		}
	}
	return b.Constant(t, d)
}

// Constant is Literal for a value that must keep the representation of t.
func (b *Builder) Constant(t *value.Type, d value.Datum) Term {
	term := Raw(t, "CAST("+Bare(t, &d)+" AS "+t.SQL()+")")
	term.Const = &d
	return term
}

// Bare returns SQL that gives d once it is cast to t.
func Bare(t *value.Type, d *value.Datum) string {
	quote := func(s string) string { return "'" + strings.ReplaceAll(s, "'", "''") + "'" }
	switch {
	case d.Null:
		return "NULL"
	case t.Rep == value.RepDate && value.InfiniteDate(d.Int), t.Rep == value.RepTimestamp && value.Infinite(d.Int):
		return "CAST('" + map[bool]string{true: "-"}[d.Int < 0] + "infinity' AS " + t.SQL() + ")"
	}
	switch t.Rep {
	case value.RepBool:
		return strconv.FormatBool(d.Int != 0)
	case value.RepFloat32:
		return quote(strconv.FormatFloat(d.Float, 'g', -1, 32))
	case value.RepFloat64:
		return quote(strings.TrimPrefix(strconv.FormatFloat(d.Float, 'g', -1, 64), "+"))
	case value.RepDecimal, value.RepText:
		return quote(d.Text())
	case value.RepNumber:
		return quote(string(value.AppendNumericKey(nil, d.Bytes)) + " " + d.Text())
	case value.RepBlob:
		return "unhex('" + hex.EncodeToString(d.Bytes) + "')"
	case value.RepDate:
		return fmt.Sprintf("(DATE '1970-01-01' + CAST(%d AS INTEGER))", d.Int)
	case value.RepTime:
		return quote(string((&column.Vector{Type: column.Of(column.Time), Ints: []int64{d.Int}}).FormatText(nil, 0, time.UTC)))
	case value.RepTimestamp:
		return fmt.Sprintf("make_timestamp(CAST(%d AS BIGINT))", d.Int)
	case value.RepInterval:
		return fmt.Sprintf("(to_months(%d) + to_days(%d) + to_microseconds(%d))", d.Months, d.Days, d.Int)
	case value.RepList:
		items := make([]string, len(d.Items))
		for i := range items {
			items[i] = Bare(t.Elem, &d.Items[i])
		}
		return "[" + strings.Join(items, ", ") + "]"
	case value.RepStruct:
		items := make([]string, len(d.Items))
		for i := range items {
			items[i] = Bare(t.Part(i), &d.Items[i])
		}
		return Pack(items)
	}
	return strconv.FormatInt(d.Int, 10)
}

// Pack returns the SQL of a record with those fields.
func Pack(fields []string) string {
	var sql strings.Builder
	sql.WriteString("struct_pack(f0 := false")
	for i, f := range fields {
		fmt.Fprintf(&sql, ", f%d := %s", i+1, f)
	}
	return sql.String() + ")"
}
