package sparkplug

import (
	"fmt"
	"maps"
	"time"
)

const (
	// rebirthPeriod is the least time between two requests to one node.
	rebirthPeriod = 30 * time.Second
	// maxWanted bounds the nodes that wait to be asked. The rest get their turn with their next message.
	maxWanted = 1 << 16
)

// Command is a message for the broker.
type Command struct{ Topic, Payload []byte }

func (h *Host) want(id NodeID) {
	if len(h.wanted) < maxWanted {
		h.wanted[id] = true
	}
}

// Reconnected notes that any node's messages may have been missed.
func (h *Host) Reconnected() {
	for id := range h.nodes {
		h.want(id)
	}
}

// Asked has when each node was last asked for a rebirth. It should outlast a connection.
type Asked map[NodeID]time.Time

// Rebirths returns the requests that are due, and notes them in asked. Those that come too soon after the last wait for a later call.
func (h *Host) Rebirths(asked Asked, now time.Time) (commands []Command) {
	if len(h.wanted) == 0 {
		return nil
	}
	maps.DeleteFunc(asked, func(_ NodeID, at time.Time) bool { return now.Sub(at) >= rebirthPeriod })
	for id := range h.wanted {
		if _, recently := asked[id]; !recently {
			asked[id] = now
			delete(h.wanted, id)
			commands = append(commands, Command{[]byte(Namespace + "/" + id.Group + "/NCMD/" + id.Node), rebirthCommand(now.UnixMilli())})
		}
	}
	return commands
}

// StateTopic is where a primary host says whether it is there.
func StateTopic(hostID string) string { return Namespace + "/STATE/" + hostID }

// State is the birth or the death of a primary host. Both have the time at which it connected.
func State(hostID string, online bool, connected time.Time) Command {
	return Command{[]byte(StateTopic(hostID)), fmt.Appendf(nil, `{"online":%t,"timestamp":%d}`, online, connected.UnixMilli())}
}
