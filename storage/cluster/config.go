package cluster

import (
	"cmp"
	"maps"
	"net"
	"regexp"
	"slices"
	"strconv"

	"tocsin/storage/sqlerr"
)

var validName = regexp.MustCompile(`^[\w.-]{1,63}$`)

func (c *Config) check() error {
	if c.Peers[c.Name] == "" {
		return sqlerr.New(sqlerr.InvalidParameterValue, "node %q is not among the peers", c.Name).
			WithHint("--peers lists every node, this one too, as in a=HOST:PORT,b=HOST:PORT,c=HOST:PORT.")
	}
	if c.Group < 2 {
		return sqlerr.New(sqlerr.InvalidParameterValue, "the Raft group must be a number above 1")
	}
	names := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(c.Peers)) {
		address := c.Peers[name]
		if err := cmp.Or(checkName(name), c.checkAddress(address)); err != nil {
			return err
		}
		if other, taken := names[address]; taken {
			return sqlerr.New(sqlerr.InvalidParameterValue, "nodes %s and %s have the same address, %s", other, name, address)
		}
		names[address] = name
	}
	host, _, _ := net.SplitHostPort(c.Listen)
	return c.checkExposure(host, c.Listen)
}

func checkName(name string) error {
	if validName.MatchString(name) {
		return nil
	}
	return sqlerr.New(sqlerr.InvalidParameterValue, "invalid node name %q", name).
		WithHint("A name has 1 to 63 letters, digits, dots, hyphens and underscores.")
}

func (c *Config) checkAddress(address string) error {
	host, port, _ := net.SplitHostPort(address)
	if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 || host == "" || net.ParseIP(host).IsUnspecified() {
		return sqlerr.New(sqlerr.InvalidParameterValue, "invalid node address %q", address).
			WithHint("Give the HOST:PORT at which the other nodes reach it.")
	}
	return c.checkExposure(host, address)
}

func (c *Config) checkExposure(host, address string) error {
	if c.TLS != nil || c.Insecure || host == "localhost" || net.ParseIP(host).IsLoopback() {
		return nil
	}
	return sqlerr.New(sqlerr.InvalidParameterValue, "without TLS, nodes talk only on loopback, and %q is not on it", address).
		WithHint("Start every node with --peer-cert, --peer-key and --peer-ca, or with --insecure.")
}

// reachable is an address of this node as others can use it, or empty if its port is yet to be chosen.
func (c *Config) reachable(address string) string {
	host, port, _ := net.SplitHostPort(address)
	if port == "" || port == "0" {
		return ""
	}
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host, _, _ = net.SplitHostPort(c.Peers[c.Name])
	}
	return net.JoinHostPort(host, port)
}
