package cluster

import (
	"cmp"
	"errors"
	"slices"

	"github.com/hashicorp/raft"

	"tocsin/storage/sqlerr"
)

// Role is what a member does, as far as this node can tell.
type Role string

// The roles. A learner has no vote until it has caught up.
const (
	Leader      Role = "leader"
	Follower    Role = "follower"
	Learner     Role = "learner"
	Unreachable Role = "unreachable"
)

// Member is a node of the cluster.
type Member struct {
	Name, Address string
	Role          Role
	// Applied is the index of its last write, unless it is Unreachable.
	Applied uint64
}

func (n *Node) servers() []raft.Server {
	return n.running.Load().GetConfiguration().Configuration().Servers
}

func (n *Node) find(name string) (_ raft.Server, found bool) {
	for _, server := range n.servers() {
		if server.ID == raft.ServerID(name) {
			return server, true
		}
	}
	return raft.Server{}, false
}

func isLearner(server raft.Server) bool { return server.Suffrage != raft.Voter }

// Members asks every member how it is, and lists them by name.
func (n *Node) Members() (members []Member) {
	servers, addresses := n.servers(), map[string]string{}
	for _, server := range servers {
		addresses[string(server.ID)] = string(server.Address)
	}
	answers := n.survey(addresses)
	for _, server := range servers {
		name := string(server.ID)
		s, role := answers[name], Follower
		switch {
		case s.Refusal != "":
			role = Unreachable
		case s.Leader == name:
			role = Leader
		case isLearner(server) || !s.Member:
			role = Learner
		}
		members = append(members, Member{name, addresses[name], role, s.Applied})
	}
	slices.SortFunc(members, func(a, b Member) int { return cmp.Compare(a.Name, b.Name) })
	return members
}

// promote gives a vote to each learner that has what the leader had a moment ago.
func (n *Node) promote() {
	r := n.running.Load()
	for _, server := range n.servers() {
		if !isLearner(server) || r.State() != raft.Leader {
			continue
		}
		goal, term := n.fsm.position().index, r.CurrentTerm()
		caughtUp := func() bool {
			return n.network.ask(string(server.ID), string(server.Address), forStatus, askTimeout).Applied >= goal
		}
		if !pause(n.closing, 2*pollInterval) || !caughtUp() {
			continue
		}
		// Ask again, now that it cannot be wiped and admitted, or dropped, meanwhile.
		n.changing.Lock()
		if now, _ := n.find(string(server.ID)); now == server && caughtUp() && r.CurrentTerm() == term &&
			r.AddVoter(server.ID, server.Address, 0, rpcTimeout).Error() == nil {
			n.log.Info("a node has caught up, and votes", "node", server.ID)
		}
		n.changing.Unlock()
	}
}

// Add makes a node a member, which votes once it has started and caught up.
func (n *Node) Add(name, address string) error {
	if err := cmp.Or(checkName(name), n.config.checkAddress(address)); err != nil {
		return err
	}
	n.changing.Lock()
	defer n.changing.Unlock()
	for _, server := range n.servers() {
		if string(server.ID) == name || string(server.Address) == address {
			return sqlerr.New(sqlerr.DuplicateObject, "the cluster has node %s at %s already", server.ID, server.Address).
				WithHint("To replace a node, drop it first.")
		}
	}
	return outcome(n.running.Load().AddNonvoter(raft.ServerID(name), raft.ServerAddress(address), 0, rpcTimeout))
}

// Drop ends a node's membership, unless that would stop the cluster.
func (n *Node) Drop(name string) error {
	n.changing.Lock()
	defer n.changing.Unlock()
	if _, found := n.find(name); !found {
		return sqlerr.New(sqlerr.UndefinedObject, "the cluster has no node %q", name).WithHint("tocsin.cluster lists the nodes.")
	}
	var voters, working int
	for _, m := range n.Members() {
		if server, _ := n.find(m.Name); m.Name != name && !isLearner(server) {
			if voters++; m.Role == Leader || m.Role == Follower {
				working++
			}
		}
	}
	if 2*working <= voters {
		return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "without node %s, the cluster would have no working majority", name).
			WithHint("Drop the nodes that are unreachable first, or add another and let it catch up.")
	}
	return outcome(n.running.Load().RemoveServer(raft.ServerID(name), 0, rpcTimeout))
}

func outcome(change raft.Future) error {
	switch err := change.Error(); {
	case err == nil:
		return nil
	case errors.Is(err, raft.ErrNotLeader), errors.Is(err, raft.ErrLeadershipTransferInProgress):
		return ErrNotLeader
	}
	return ErrUnknown
}
