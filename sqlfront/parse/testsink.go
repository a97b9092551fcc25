package parse

import "tocsin/engine/spec"

// TestSink is TEST SINK.
type TestSink struct{ Name spec.Text }

func (*TestSink) node() {}

func (p *parser) testSink() Node {
	p.usage = "TEST SINK name"
	p.need("sink")
	return &TestSink{p.object("a sink's name")}
}
