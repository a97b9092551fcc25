package cluster

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/hashicorp/raft"

	"tocsin/storage/sqlerr"
)

// status is what a node says of itself.
type status struct {
	Node string `json:"node"`
	// Refusal, unless empty, is why there is no answer.
	Refusal string `json:"refusal"`
	// Member is false while a node waits to found or join a cluster. It then
	// gives its Peers, and is a Seed if it has data.
	Member bool              `json:"member"`
	Seed   bool              `json:"seed"`
	Peers  map[string]string `json:"peers"`
	// Applied is the index of a member's last write.
	Applied       uint64 `json:"applied"`
	Leader        string `json:"leader"`
	LeaderAddress string `json:"leader_address"`
}

func (n *Node) answer(h hello) status {
	s := status{Node: n.config.Name}
	r := n.running.Load()
	switch {
	case h.Purpose == forJoin:
		if err := n.admit(h.Node, h.Address); err != nil {
			s.Refusal = err.Error()
		}
	case r != nil:
		address, leader := r.LeaderWithID()
		s.Member, s.Leader, s.LeaderAddress = true, string(leader), string(address)
		// The machine may be ahead of the log, but a vote goes by the log.
		s.Applied = min(n.fsm.position().index, r.LastIndex())
	case n.disk.member || n.disk.repairing:
		s.Member = true
	default:
		s.Seed, s.Peers = !n.machine.Empty(), n.config.Peers
	}
	return s
}

// survey asks nodes, given by name and address, for their status.
func (n *Node) survey(nodes map[string]string) map[string]status {
	var mu sync.Mutex
	var asked sync.WaitGroup
	answers := map[string]status{}
	for name, address := range nodes {
		asked.Go(func() {
			s := n.answer(hello{})
			if name != n.config.Name {
				s = n.network.ask(name, address, forStatus, askTimeout)
			}
			mu.Lock()
			defer mu.Unlock()
			answers[name] = s
		})
	}
	asked.Wait()
	return answers
}

// enter makes a node without a Raft log a member. It may be a voter whose disk
// was wiped or damaged, and whose vote would then elect a node that lacks
// acknowledged writes. So Raft is not started until the leader has taken that
// vote away, or every peer has said that there is no cluster yet.
func (n *Node) enter(ctx context.Context) error {
	for {
		obstacle, err := n.tryToEnter()
		if err != nil {
			return err
		} else if obstacle == "" {
			return n.disk.enrol(n.config)
		}
		n.warn("waiting to join the cluster: " + obstacle)
		if !pause(ctx, 2*pollInterval) {
			return ctx.Err()
		}
	}
}

func (n *Node) tryToEnter() (obstacle string, err error) {
	answers := n.survey(n.config.Peers)
	names := slices.Sorted(maps.Keys(answers))
	var seeds []string
	for _, name := range names {
		switch s := answers[name]; {
		case s.Member && !n.machine.Empty() && !n.disk.repairing:
			return "", sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "the data directory has data of its own, and node %s is in a cluster already", name).
				WithHint("A node joins with an empty directory. To start a new cluster from this data, give all the others empty ones.")
		case s.Leader != "":
			return n.network.ask(s.Leader, s.LeaderAddress, forJoin, rpcTimeout).Refusal, nil
		case s.Member:
			obstacle = "it has no leader"
		case s.Refusal != "":
			obstacle = fmt.Sprintf("no answer from node %s (%s)", name, s.Refusal)
		case !maps.Equal(s.Peers, n.config.Peers):
			obstacle = fmt.Sprintf("node %s was given other --peers", name)
		case s.Seed:
			seeds = append(seeds, name)
		}
	}
	switch founder := append(seeds, names...)[0]; {
	case obstacle != "":
		return obstacle, nil
	case len(seeds) > 1:
		return fmt.Sprintf("nodes %s and %s both have data, and all directories but one must be empty", seeds[0], seeds[1]), nil
	case founder != n.config.Name:
		return fmt.Sprintf("node %s is about to found it", founder), nil
	}
	return "", n.found(names)
}

// found starts a cluster in which this node alone votes. Its log begins after a
// snapshot, so the others get whatever data it has as they join.
func (n *Node) found(names []string) error {
	var members raft.Configuration
	for _, name := range names {
		server := raft.Server{Suffrage: raft.Nonvoter, ID: raft.ServerID(name), Address: raft.ServerAddress(n.config.Peers[name])}
		if name == n.config.Name {
			server.Suffrage = raft.Voter
		}
		members.Servers = append(members.Servers, server)
	}
	if err := n.machine.Apply(nil, position{index: 1}.encode()); err != nil {
		return err
	}
	if err := n.machine.Sync(); err != nil {
		return err
	}
	if err := n.fsm.load(); err != nil {
		return err
	}
	n.log.Info("founding the cluster", "nodes", names)
	return n.disk.snapshots.record(raft.SnapshotMeta{Index: 1, Term: 1, Configuration: members, ConfigurationIndex: 1})
}

// formed is false until every founding node votes, so that no write is ever
// acknowledged by the founder alone.
func (n *Node) formed() bool {
	return n.fsm.position().sequence > 0 || !slices.ContainsFunc(n.servers(), isLearner)
}

// admit lets a node that has no log start Raft, once it is committed that it has no vote.
func (n *Node) admit(name, address string) error {
	r := n.running.Load()
	if r == nil {
		return ErrNotLeader
	}
	n.changing.Lock()
	defer n.changing.Unlock()
	switch server, found := n.find(name); {
	case name == n.config.Name:
		return fmt.Errorf("a node %s is running already", name)
	case !found:
		return fmt.Errorf("it has no node %s: run ALTER CLUSTER ADD NODE %s AT '%s'", name, name, address)
	case string(server.Address) != address:
		return fmt.Errorf("it has node %s at %s: to move the node, drop it and add it again", name, server.Address)
	}
	n.log.Info("admitting a node that has no log, without a vote until it has caught up", "node", name)
	return r.DemoteVoter(raft.ServerID(name), 0, rpcTimeout).Error()
}
