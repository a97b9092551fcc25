package alarm

import "slices"

// cycles finds the alarms that would mute each other. In its graph one set leads to another if
// a cause of the first is a member of the second. It finds the strongly connected components, as
// Tarjan does, of as much of the graph as it is asked about. It is valid while no set changes.
type cycles struct {
	nodes map[*sameSet]*cycleNode
	stack []*cycleNode
}

type cycleNode struct {
	order, low int
	// root is that of its component, once that is complete.
	root *cycleNode
	// closed, once known, says that each of its causes is a member of a set of its component.
	closed, known bool
}

// mutual reports whether an alarm, through others or not, mutes every cause of a set that it is a member of.
func (c *cycles) mutual(a *open, s *sameSet) bool {
	if !a.causing || len(a.causeOf) == 0 || s.causes > len(s.chainedCauses) {
		return false
	}
	n := c.visit(s)
	inComponent := func(other *sameSet) bool { return c.nodes[other] != nil && c.nodes[other].root == n.root }
	if !n.known {
		n.closed, n.known = true, true
		for cause := range s.chainedCauses {
			n.closed = n.closed && slices.ContainsFunc(cause.memberOf, inComponent)
		}
	}
	return n.closed && slices.ContainsFunc(a.causeOf, inComponent)
}

func (c *cycles) visit(s *sameSet) *cycleNode {
	if n := c.nodes[s]; n != nil {
		return n
	}
	if c.nodes == nil {
		c.nodes = map[*sameSet]*cycleNode{}
	}
	n, depth := &cycleNode{order: len(c.nodes), low: len(c.nodes)}, len(c.stack)
	c.nodes[s], c.stack = n, append(c.stack, n)
	for cause := range s.chainedCauses {
		for _, next := range cause.memberOf {
			if !next.mute.inTime {
				continue
			}
			if reached := c.visit(next); reached.root == nil {
				n.low = min(n.low, reached.low)
			}
		}
	}
	if n.low == n.order {
		for _, member := range c.stack[depth:] {
			member.root = n
		}
		c.stack = c.stack[:depth]
	}
	return n
}
