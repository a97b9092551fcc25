package parse

import (
	"slices"
	"strconv"
	"strings"

	"tocsin/engine/spec"
)

var jobs = []Object{Handler, Source, Sink}

// statement reads one of tocsin's statements, or else one of PostgreSQL's.
func (p *parser) statement() Node {
	var node Node
	switch {
	case p.takeAll("create", "token"):
		node = p.createToken()
	case p.takeAll("drop", "token"):
		node = p.dropToken()
	case p.take("create"):
		node = p.create()
	case p.take("drop"):
		node = p.drop()
	case p.takeAll("alter", "cluster"):
		node = p.alterCluster()
	case p.take("alter"):
		if p.engineKind() != "" || p.take("engine") {
			node = p.resetEngine()
		}
	case p.takeAll("show", "engines"):
		p.usage, node = "SHOW ENGINES", &ShowEngines{}
	case p.takeAll("show", "definitions"):
		p.usage, node = "SHOW DEFINITIONS", &ShowDefinitions{}
	case p.takeAll("show", "create"):
		p.usage = "SHOW CREATE ENGINE name"
		p.need("engine")
		node = &ShowCreateEngine{Name: p.object("an engine's name")}
	case p.take("acknowledge"):
		node = p.acknowledge()
	case p.take("mute"):
		node = p.muteAlarm()
	case p.take("test"):
		node = p.testSink()
	case p.take("backup"):
		p.usage = "BACKUP TO 'directory'"
		p.need("to")
		node = &Backup{Directory: p.quoted("a directory").Value}
	case p.take("copy"):
		if open := p.start; p.takeAll("(", "subscribe") {
			return p.subscribe(open)
		}
	case p.is("subscribe"):
		p.usage = subscribeUsage
		p.expected("COPY")
	}
	if _, theirs := node.(*Postgres); theirs || p.err != nil {
		return node
	}
	if node == nil {
		return p.postgres(p.origin, p.origin, "")
	}
	if p.kind != endToken {
		p.expected("the end of the statement")
	}
	return node
}

// postgres hands the statement to PostgreSQL's parser, with bytes [from, to)
// replaced by a text padded to their length, so that positions stay.
func (p *parser) postgres(from, to int, replacement string) *Postgres {
	text := p.text[p.origin:from] + replacement + strings.Repeat(" ", to-from-len(replacement)) + p.text[to:]
	tree, err := postgresTree(text, p.origin)
	if err != nil {
		p.fail(err)
	}
	return &Postgres{Tree: tree}
}

func (p *parser) create() Node {
	if word, keyed := p.token, p.is("keyed"); keyed || p.is("stream") {
		p.usage = "CREATE [STREAM | KEYED] TABLE name (column type, ...)"
		p.next()
		if p.need("table"); p.err != nil {
			return nil
		}
		table := p.postgres(word.start, word.end, "")
		table.Keyed, table.Stream = keyed, !keyed
		return table
	}
	if start := p.start; p.takeAll("user", "if", "not", "exists") {
		user := p.postgres(start, p.start, "user")
		user.IfNotExists = true
		return user
	}
	replace := p.takeAll("or", "replace")
	for _, kind := range jobs {
		if p.take(string(kind)) {
			return p.createJob(kind, replace)
		}
	}
	if kind := p.engineKind(); kind != "" {
		return p.createEngine(kind, replace)
	}
	if p.take(string(Mute)) {
		return p.createMute(replace)
	}
	if p.take(string(Route)) {
		return p.createRoute(replace)
	}
	second := p.lexer
	second.next()
	if p.is("engine") || p.is("anomaly") || second.is("engine") && p.closeToEngineKind() {
		p.usage = "CREATE [OR REPLACE] ANOMALY ENGINE name ..."
		p.expected("ANOMALY ENGINE, TIMESERIES ENGINE, CROSSSECTION ENGINE or PIVOT ENGINE")
	}
	return nil
}

// closeToEngineKind tells a misspelt kind from the TABLE of CREATE TABLE engine.
func (p *parser) closeToEngineKind() bool {
	word := p.identifier()
	return strings.HasPrefix(word, "an") || strings.HasPrefix(word, "ti") || strings.HasPrefix(word, "cr") || strings.HasPrefix(word, "pi")
}

func (p *parser) createJob(kind Object, replace bool) Node {
	j := &CreateJob{Kind: kind, OrReplace: replace}
	stream := func() { j.Stream = p.readStream("a table's name") }
	connector := func() { j.Connector = p.name("a connector, such as KAFKA") }
	where := clause{"where", func() { j.Where = p.expressionUntil(p.atJobClause) }}
	var first, second clause
	var others []clause
	switch kind {
	case Handler:
		p.usage = "CREATE HANDLER name ON stream [WITH (option = value, ...)] AS $$ statements $$"
		first, second = clause{"on", stream}, clause{"as", func() { j.Body = p.body() }}
	case Source:
		p.usage = "CREATE SOURCE name INTO table FROM {MQTT | KAFKA | HTTP} [ROWS 'path'] [COLUMNS (column = 'path' | NAME, ...)] " +
			"[WHERE condition] [WITH (option = value, ...)]"
		first, second = clause{"into", func() { j.Stream = p.object("a table's name") }}, clause{"from", connector}
		others = []clause{
			{"rows", func() { j.Rows = p.quoted("a path") }},
			{"columns", func() { j.Columns = list(p, p.mapped) }},
			where,
		}
	default:
		p.usage = "CREATE SINK name [ON stream] TO {WEBHOOK | SLACK | TEAMS | EMAIL | PAGERDUTY | ALERTMANAGER | KAFKA | MQTT} " +
			"[WHERE condition] WITH (option = value, ...)"
		first, second = clause{"on", stream}, clause{"to", connector}
		others = []clause{where}
	}
	j.IfNotExists = !replace && p.takeAll("if", "not", "exists")
	j.Name = p.newName()
	p.clauses(append(others, first, second, clause{"with", func() { j.Options = p.options() }})...)
	p.require(j.Stream.Given() || kind == Sink, strings.ToUpper(first.keyword))
	p.require(j.Body.Given() || j.Connector.Given(), strings.ToUpper(second.keyword))
	return j
}

func (p *parser) atJobClause() bool {
	return slices.ContainsFunc([]string{"with", "rows", "columns", "into", "on", "to", ";"}, p.is)
}

func (p *parser) mapped() spec.Mapped {
	m := spec.Mapped{Column: p.name("a column's name")}
	if p.need("="); !p.take("name") {
		m.Path = p.quoted("NAME, or a path")
	}
	return m
}

func (p *parser) body() spec.Text {
	raw := p.raw()
	body := p.quoted("statements between $$ and $$, or")
	if p.err == nil && raw[0] == '$' {
		body.Position += (len(raw) - len(body.Value)) / 2
	} else {
		body.Position += strings.IndexByte(raw, '\'') + 1
	}
	return body
}

func (p *parser) drop() Node {
	d := &Drop{EngineKind: p.engineKind()}
	if d.EngineKind != "" || p.take("engine") {
		d.What = Engine
	}
	for _, kind := range append([]Object{Mute, Route}, jobs...) {
		if d.What == "" && p.take(string(kind)) {
			d.What = kind
		}
	}
	if d.What == "" {
		return nil
	}
	p.usage = "DROP " + strings.ToUpper(string(d.What)) + " [IF EXISTS] name"
	d.IfExists = p.takeAll("if", "exists")
	for more := true; more; more = p.take(",") {
		d.Names = append(d.Names, p.object("a name"))
	}
	d.Cascade = !p.take("restrict") && p.take("cascade")
	return d
}

func (p *parser) alterCluster() Node {
	p.usage = "ALTER CLUSTER ADD NODE id AT 'host:port', or ALTER CLUSTER DROP NODE id"
	a := &AlterCluster{Add: p.take("add")}
	if !a.Add && !p.take("drop") {
		p.expected("ADD or DROP")
	}
	p.need("node")
	a.Node = p.value("the node's id").Value
	if a.Add {
		p.need("at")
		a.Address = p.quoted("an address").Value
	}
	return a
}

const subscribeUsage = "COPY (SUBSCRIBE stream [FROM offset]) TO STDOUT [(option value, ...)]"

// subscribe goes on after "(SUBSCRIBE", which starts at open.
func (p *parser) subscribe(open int) Node {
	p.usage = subscribeUsage
	s := &Subscribe{Stream: p.readStream("a stream's name"), From: NewRows}
	if p.take("from") {
		var err error
		if s.From, err = strconv.ParseInt(p.raw(), 10, 64); err != nil {
			p.expected("an offset, counted from 0")
		}
		p.next()
	}
	p.need(")")
	end := p.passed
	if p.need("to"); p.err == nil {
		s.Copy = p.postgres(open, end, " s").Tree.GetCopyStmt()
	}
	return s
}

// One parses text that must be a single statement, and returns nil if it is not.
func One(text string) (Node, error) {
	statements, err := Query(text)
	if err != nil || len(statements) != 1 {
		return nil, err
	}
	return statements[0].Node, nil
}
