package lookup

import "tocsin/engine/keystate"

// index finds the keys that look a table up by the same values, whether or not it has such a row.
type index struct {
	groups map[string]*group
	// members has each slot's group, and its place in it.
	members []member
	// bytes estimates the memory of the groups.
	bytes int64
}

type group struct {
	using string
	slots []int32
}

type member struct {
	group *group
	place int32
}

const groupBytes, memberBytes = 96, 24

func (x *index) add(slot int32, using []byte) {
	g := x.groups[string(using)]
	if g == nil {
		g = &group{using: string(using)}
		x.groups[g.using] = g
		x.bytes += groupBytes + int64(len(using))
	}
	x.members = keystate.Extend(x.members, int(slot)+1)
	x.members[slot], g.slots = member{g, int32(len(g.slots))}, append(g.slots, slot)
	x.bytes += memberBytes
}

func (x *index) remove(slot int32) {
	m := x.members[slot]
	g, last := m.group, len(m.group.slots)-1
	moved := g.slots[last]
	g.slots[m.place], x.members[moved].place = moved, m.place
	g.slots, x.members[slot] = g.slots[:last], member{}
	x.bytes -= memberBytes
	if last == 0 {
		delete(x.groups, g.using)
		x.bytes -= groupBytes + int64(len(g.using))
	}
}
