// Package sparkplug is a host application of Sparkplug B: it follows the births and deaths of
// edge nodes, and turns their messages into readings, as JSON Lines with the fields group_id,
// node, device, tag, ts, value, text, quality and historical. It does no I/O, and knows nothing of tables.
package sparkplug

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"tocsin/storage/column"
)

const (
	// Namespace is the first level of every topic.
	Namespace = "spBv1.0"
	// TimeField is the field that has a reading's time, in milliseconds.
	TimeField = "ts"
	// maxReadingBytes bounds the readings of one message, each of which repeats the topic.
	maxReadingBytes = 64 << 20
)

// NodeID names an edge node.
type NodeID struct{ Group, Node string }

// Host holds what the births have told. It belongs to one goroutine.
type Host struct {
	nodes map[NodeID]*node
	// size is about what the nodes take when saved, and changed is set if that would differ from the last time.
	size    int
	changed bool
	// wanted has the nodes to ask for a rebirth.
	wanted map[NodeID]bool

	result Result
}

type node struct {
	bdSeq optional
	// seq is that of the last message. It is not saved.
	seq optional
	// devices has the node itself under "".
	devices map[string]*device
}

type device struct {
	online bool
	names  map[uint64]string
	types  map[string]uint64
}

// Result is what a message gave.
type Result struct {
	Readings []byte
	// Unread says why some metric gave no reading, though it should have.
	Unread error
	// Compound names a metric that gave none because it is a data set, an array or a file.
	Compound string
}

// Read takes a message that arrived at now. The result is valid until the next call.
func (h *Host) Read(topic string, message []byte, now time.Time) (*Result, error) {
	h.result = Result{Readings: h.result.Readings[:0]}
	if FromHost(topic) {
		return &h.result, nil
	}
	levels := strings.Split(topic, "/")
	if len(levels) < 4 || levels[0] != Namespace || slices.Contains(levels, "") || levelsOf[levels[2]] != len(levels) {
		return nil, errors.New("the topic is not spBv1.0/group/type/node[/device]")
	}
	r := reading{host: h, id: NodeID{levels[1], levels[3]}, now: optional{uint64(now.UnixMilli()), true}}
	if len(levels) == 5 {
		r.device = levels[4]
	}
	return &h.result, r.read(levels[2][1:], message)
}

// FromHost reports whether a topic is that of a host's state or of a command, which give no readings.
func FromHost(topic string) bool {
	levels := strings.SplitN(topic, "/", 4)
	return len(levels) == 3 && levels[1] == "STATE" || len(levels) == 4 && (levels[2] == "NCMD" || levels[2] == "DCMD")
}

// levelsOf has how many levels the topic of each type of message has.
var levelsOf = map[string]int{"NBIRTH": 4, "NDEATH": 4, "NDATA": 4, "DBIRTH": 5, "DDEATH": 5, "DDATA": 5}

// reading is the work on one message.
type reading struct {
	host   *Host
	id     NodeID
	device string
	now    optional
	payload
	// born collects what a birth declares. known is what an earlier one has, or nil.
	born, known *device
	bdSeq       optional
}

func (r *reading) read(kind string, message []byte) (err error) {
	if r.payload, err = readPayload(message); err != nil {
		return err
	}
	r.timestamp = cmp.Or(r.timestamp, r.now)
	if n := r.host.nodes[r.id]; n != nil {
		r.known = n.devices[r.device]
	}
	switch {
	case kind == "BIRTH":
		return r.birth()
	case kind == "DEATH" && r.device == "":
		return r.nodeDeath()
	case kind == "DEATH":
		r.follow()
		r.die(r.device, r.known)
		return nil
	}
	if r.follow(); r.known == nil || !r.known.online {
		r.host.want(r.id)
	}
	return r.metrics("", r.payload.metrics, r.usual(), 0)
}

func (r *reading) usual() metric { return metric{timestamp: r.timestamp, quality: goodQuality} }

// follow checks that the message is the next of a node that is alive.
func (r *reading) follow() {
	n := r.host.nodes[r.id]
	if n == nil || !n.alive() || n.seq.given && r.seq.given && uint8(r.seq.value) != uint8(n.seq.value+1) {
		r.host.want(r.id)
	}
	if n != nil {
		n.seq = r.seq
	}
}

func (n *node) alive() bool { return n.devices[""] != nil && n.devices[""].online }

func (r *reading) birth() error {
	r.born = &device{online: true, names: map[uint64]string{}, types: map[string]uint64{}}
	r.online(r.device, r.timestamp, 1)
	if err := r.metrics("", r.payload.metrics, r.usual(), 0); err != nil {
		return err
	}
	n, err := r.host.put(r.id, r.device, r.born)
	if err != nil {
		return err
	}
	if r.device != "" {
		r.follow()
		return nil
	}
	r.host.changed = r.host.changed || n.bdSeq != r.bdSeq
	n.bdSeq, n.seq = r.bdSeq, r.seq
	delete(r.host.wanted, r.id)
	return nil
}

func (r *reading) nodeDeath() error {
	for _, message := range r.payload.metrics {
		m, err := readMetric(message, metric{})
		if err != nil {
			return err
		} else if m.name == "bdSeq" {
			r.bdSeq = optional{m.number, true}
		}
	}
	n := r.host.nodes[r.id]
	if n != nil && n.bdSeq.given && r.bdSeq.given && n.bdSeq != r.bdSeq {
		return nil // it is the will of an earlier connection
	}
	if r.die("", r.known); n != nil {
		for _, name := range slices.Sorted(maps.Keys(n.devices)) {
			r.die(name, n.devices[name])
		}
	}
	delete(r.host.wanted, r.id)
	return nil
}

// die reports a death, unless that has been done. d is nil if there was no birth.
func (r *reading) die(name string, d *device) {
	if d == nil || d.online {
		r.online(name, r.now, 0)
	}
	if d != nil && d.online {
		d.online, r.host.changed = false, true
	}
}

func (r *reading) online(device string, at optional, value uint64) {
	r.add(device, metric{name: "online", timestamp: at, quality: goodQuality, kind: metricBoolean, number: value})
}

// metrics reads a message's metrics, or those of the template whose name and a slash are prefix.
func (r *reading) metrics(prefix string, messages [][]byte, usual metric, depth int) error {
	for _, message := range messages {
		m, err := readMetric(message, usual)
		switch {
		case err != nil:
			return err
		case depth > maxNesting || len(prefix)+len(m.name) > maxName:
			return fmt.Errorf("a metric's name may have %d bytes, and templates may be nested %d deep", maxName, maxNesting)
		case len(r.host.result.Readings) > maxReadingBytes:
			return fmt.Errorf("the readings of one message may take at most %d MiB", maxReadingBytes>>20)
		case !r.identify(prefix, &m):
		case m.kind == metricTemplate:
			var members [][]byte
			if members, err = m.members(); err == nil {
				err = r.metrics(m.name+"/", members, metric{timestamp: m.timestamp, quality: m.quality, historical: m.historical}, depth+1)
			}
		case m.name == "bdSeq":
			r.bdSeq = optional{m.number, true}
		case strings.HasPrefix(m.name, "Node Control/"), strings.HasPrefix(m.name, "Device Control/"):
		case m.scalar():
			r.add(r.device, m)
		default:
			r.host.result.Compound = m.name
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// identify gives a metric its whole name and its type, and reports whether it has a name. A birth notes them.
func (r *reading) identify(prefix string, m *metric) bool {
	if m.name != "" {
		m.name = prefix + m.name
	} else if m.alias.given && r.known != nil && r.born == nil {
		m.name = r.known.names[m.alias.value]
	}
	switch {
	case m.name == "" && m.alias.given:
		r.unread(fmt.Errorf("no birth has told the name of alias %d", m.alias.value))
	case m.name == "":
		r.unread(errors.New("a metric has neither a name nor an alias"))
	case r.born != nil:
		if r.born.types[m.name] = m.dataType; m.alias.given {
			r.born.names[m.alias.value] = m.name
		}
	case r.known != nil:
		m.dataType = cmp.Or(m.dataType, r.known.types[m.name])
	}
	return m.name != ""
}

func (r *reading) unread(why error) {
	if r.host.result.Unread = cmp.Or(r.host.result.Unread, why); r.born == nil {
		r.host.want(r.id)
	}
}

func (r *reading) add(device string, m metric) {
	b := column.AppendJSONString(append(r.host.result.Readings, `{"group_id":`...), []byte(r.id.Group))
	b = column.AppendJSONString(append(b, `,"node":`...), []byte(r.id.Node))
	b = column.AppendJSONString(append(b, `,"tag":`...), []byte(m.name))
	b = strconv.AppendUint(append(b, `,"`+TimeField+`":`...), m.timestamp.value, 10)
	b = strconv.AppendInt(append(b, `,"quality":`...), m.quality, 10)
	b = strconv.AppendBool(append(b, `,"historical":`...), m.historical)
	b, err := m.appendValue(append(b, ','))
	if err != nil {
		r.unread(err)
		return
	}
	if device != "" {
		b = column.AppendJSONString(append(b, `,"device":`...), []byte(device))
	}
	r.host.result.Readings = append(b, "}\n"...)
}
