package main

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"tocsin/storage/cluster"
)

// clusterFlags are the flags of serve that make the server a node of a cluster.
type clusterFlags struct {
	Node        string         `placeholder:"ID" help:"This node's name among --peers."`
	Peers       []string       `placeholder:"ID=HOST:PORT" help:"Every node, this one too, and where the others reach it."`
	PeerListen  string         `placeholder:"ADDR" help:"Address for the other nodes (default: this node's in --peers)."`
	PeerCert    string         `placeholder:"FILE" help:"This node's certificate chain in PEM, for mutual TLS between nodes."`
	PeerKey     string         `placeholder:"FILE" help:"Its private key in PEM."`
	PeerCA      string         `name:"peer-ca" placeholder:"FILE" help:"Certificate in PEM of the authority that signs those of the nodes, and no others."`
	RaftGroup   *int64         `placeholder:"N" help:"Number of the cluster, for the engine option raft_group (default: 2)."`
	RaftLogSize size           `placeholder:"SIZE" help:"Writes that a node may miss, and catch up without a copy of the data (default: 128MB)."`
	RaftTimeout *time.Duration `placeholder:"D" help:"Silence after which a node is taken for dead (default: 1s)."`
}

// config returns nil for a single server.
func (f *clusterFlags) config(clients, web string, insecure bool) (*cluster.Config, error) {
	if f.Node == "" || len(f.Peers) == 0 {
		if f.Node+f.PeerListen+f.PeerCert+f.PeerKey+f.PeerCA != "" || len(f.Peers) > 0 || f.RaftGroup != nil || f.RaftLogSize != 0 || f.RaftTimeout != nil {
			return nil, errors.New("a node of a cluster needs both --node and --peers")
		}
		return nil, nil
	}
	config := &cluster.Config{
		Name: f.Node, Peers: map[string]string{}, Listen: f.PeerListen, Clients: clients, Web: web, LogSize: int64(f.RaftLogSize), Insecure: insecure,
	}
	if f.RaftGroup != nil {
		if config.Group = *f.RaftGroup; config.Group < 2 {
			return nil, errors.New("--raft-group must be above 1")
		}
	}
	if f.RaftTimeout != nil {
		if config.Timeout = *f.RaftTimeout; config.Timeout < 100*time.Millisecond || config.Timeout > time.Minute {
			return nil, errors.New("--raft-timeout must be between 100ms and 1m")
		}
	}
	for _, peer := range f.Peers {
		name, address, ok := strings.Cut(strings.TrimSpace(peer), "=")
		if _, twice := config.Peers[name]; !ok || twice {
			return nil, fmt.Errorf("--peers must name each node once, as ID=HOST:PORT: %q", peer)
		}
		config.Peers[name] = address
	}
	var err error
	if f.PeerCert+f.PeerKey+f.PeerCA != "" {
		config.TLS, err = f.loadTLS()
	}
	return config, err
}

func (f *clusterFlags) loadTLS() (*tls.Config, error) {
	if f.PeerCert == "" || f.PeerKey == "" || f.PeerCA == "" {
		return nil, errors.New("TLS between nodes needs all of --peer-cert, --peer-key and --peer-ca")
	}
	certificate, err := tls.LoadX509KeyPair(f.PeerCert, f.PeerKey)
	if err != nil {
		return nil, fmt.Errorf("cannot load --peer-cert and --peer-key: %w", err)
	}
	text, err := os.ReadFile(f.PeerCA)
	if err != nil {
		return nil, fmt.Errorf("cannot load --peer-ca: %w", err)
	}
	authorities := x509.NewCertPool()
	if !authorities.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("cannot load --peer-ca: %s has no certificate in PEM", f.PeerCA)
	}
	return &tls.Config{Certificates: []tls.Certificate{certificate}, RootCAs: authorities}, nil
}
