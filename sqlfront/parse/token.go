package parse

import "tocsin/engine/spec"

// CreateToken is CREATE TOKEN name FOR user.
type CreateToken struct{ Name, User spec.Text }

// DropToken is DROP TOKEN [IF EXISTS] name, ....
type DropToken struct {
	Names    []string
	IfExists bool
}

func (*CreateToken) node() {}
func (*DropToken) node()   {}

func (p *parser) createToken() Node {
	p.usage = "CREATE TOKEN name FOR user"
	t := &CreateToken{Name: p.name("a name")}
	p.need("for")
	t.User = p.name("a user's name")
	return t
}

func (p *parser) dropToken() Node {
	p.usage = "DROP TOKEN [IF EXISTS] name"
	d := &DropToken{IfExists: p.takeAll("if", "exists")}
	for more := true; more; more = p.take(",") {
		d.Names = append(d.Names, p.name("a name").Value)
	}
	return d
}
