package sparkplug

import (
	"fmt"
	"maps"

	"tocsin/storage/pack"
)

// maxSaved bounds what a host remembers of births.
const maxSaved = 32 << 20

var errTooMany = fmt.Errorf("the names of a source's metrics may take at most %d MiB; share the groups out among several sources", maxSaved>>20)

// Load returns a host that knows what Save wrote, or nothing if saved is empty.
func Load(saved []byte) (*Host, error) {
	h, r := &Host{nodes: map[NodeID]*node{}, wanted: map[NodeID]bool{}}, pack.NewReader(saved)
	for r.Remaining() > 0 {
		id, n := NodeID{string(r.Bytes()), string(r.Bytes())}, &node{bdSeq: optional{r.Uint(), r.Bool()}, devices: map[string]*device{}}
		for range r.Len() {
			name, d := string(r.Bytes()), &device{online: r.Bool(), names: map[uint64]string{}, types: map[string]uint64{}}
			for range r.Len() {
				alias := r.Uint()
				d.names[alias] = string(r.Bytes())
			}
			for range r.Len() {
				metric := string(r.Bytes())
				d.types[metric] = r.Uint()
			}
			n.devices[name], h.size = d, h.size+d.size(id, name)
		}
		h.nodes[id] = n
	}
	return h, r.Err()
}

// Changed reports whether there is something new for Save.
func (h *Host) Changed() bool { return h.changed }

// Save appends what the births and deaths have told.
func (h *Host) Save(b []byte) []byte {
	for id, n := range h.nodes {
		b = pack.Bool(pack.Uint(pack.Bytes(pack.Bytes(b, id.Group), id.Node), n.bdSeq.value), n.bdSeq.given)
		b = pack.Len(b, len(n.devices))
		for name, d := range n.devices {
			b = pack.Len(pack.Bool(pack.Bytes(b, name), d.online), len(d.names))
			for alias, metric := range d.names {
				b = pack.Bytes(pack.Uint(b, alias), metric)
			}
			b = pack.Len(b, len(d.types))
			for metric, dataType := range d.types {
				b = pack.Uint(pack.Bytes(b, metric), dataType)
			}
		}
	}
	h.changed = false
	return b
}

func (d *device) size(id NodeID, name string) int {
	const perDevice, perEntry = 256, 16
	if d == nil {
		return 0
	}
	size := perDevice + len(id.Group) + len(id.Node) + len(name)
	for _, metric := range d.names {
		size += perEntry + len(metric)
	}
	for metric := range d.types {
		size += perEntry + len(metric)
	}
	return size
}

// put records a birth, and returns its node.
func (h *Host) put(id NodeID, name string, born *device) (*node, error) {
	n := h.nodes[id]
	if n == nil {
		n = &node{devices: map[string]*device{}}
	}
	old := n.devices[name]
	size := h.size + born.size(id, name) - old.size(id, name)
	if size > maxSaved {
		// The earlier aliases may now mean something else.
		if old != nil {
			h.size -= old.size(id, name)
			delete(n.devices, name)
			h.changed = true
		}
		return nil, errTooMany
	}
	h.changed = h.changed || old == nil || !old.online || !maps.Equal(old.names, born.names) || !maps.Equal(old.types, born.types)
	h.nodes[id], n.devices[name], h.size = n, born, size
	return n, nil
}
