package aggregate

import (
	"hash/maphash"
	"math/rand/v2"
)

// forest holds multisets of values as treaps whose nodes share one slice. A
// tree is the index of its root, and 0 is the empty tree. A node's priority is
// a hash of its value, so a tree's shape depends only on what it holds.
type forest[V value] struct {
	nodes []node[V]
	// free is a list of unused nodes, linked by left.
	free int32
	used int64
	// seed keeps the shapes from being predicted, and so made deep.
	seed     uint64
	textSeed maphash.Seed
	// ranksCounts is set if the nodes' most must be right.
	ranksCounts bool
	// If number is set, sums has the sum of each node's tree.
	number func(V) float64
	sums   []floatSum
}

type node[V value] struct {
	value       V
	left, right int32
	priority    uint32
	// count is how often the value occurs. The rest describe the node's tree:
	// the sum of its counts, its nodes, and its largest count.
	count, size, distinct, most int32
}

func (s *statistic[V]) newForest() forest[V] {
	f := forest[V]{nodes: make([]node[V], 1), textSeed: maphash.MakeSeed(), ranksCounts: s.ranksCounts, number: s.number}
	// Sums round by the tree's shape, which must then be the same in every process.
	if f.number == nil {
		f.seed = rand.Uint64()
	} else {
		f.sums = make([]floatSum, 1)
	}
	return f
}

func (f *forest[V]) hash(x V) uint32 {
	if text, ok := any(&x).(*string); ok {
		return uint32(maphash.String(f.textSeed, *text))
	}
	h := uint64(*any(&x).(*int64)) + f.seed
	for range 3 {
		h = (h ^ h>>32) * 0x9e3779b97f4a7c15
	}
	return uint32(h >> 32)
}

func (f *forest[V]) newNode(x V) int32 {
	t := f.free
	if t == 0 {
		t = int32(len(f.nodes))
		f.nodes = append(f.nodes, node[V]{})
		if f.number != nil {
			f.sums = append(f.sums, floatSum{})
		}
	}
	f.free = f.nodes[t].left
	f.used++
	f.nodes[t] = node[V]{value: x, priority: f.hash(x), count: 1}
	return f.summarise(t)
}

func (f *forest[V]) freeNode(t int32) {
	f.nodes[t] = node[V]{left: f.free}
	f.free = t
	f.used--
}

// summarise describes a tree anew from its children, and returns it.
func (f *forest[V]) summarise(t int32) int32 {
	n := &f.nodes[t]
	l, r := &f.nodes[n.left], &f.nodes[n.right]
	n.size, n.distinct, n.most = l.size+n.count+r.size, l.distinct+1+r.distinct, max(l.most, n.count, r.most)
	if f.number != nil {
		f.sums[t] = mergeFloatSums(mergeFloatSums(f.sums[n.left], f.own(t)), f.sums[n.right])
	}
	return t
}

func (f *forest[V]) own(t int32) floatSum {
	return times(f.number(f.nodes[t].value), int64(f.nodes[t].count))
}

// insert returns the tree with one more x, which it keeps. Of two equal
// priorities, that of the smaller value is the higher.
func (f *forest[V]) insert(t int32, x V) int32 {
	if t == 0 {
		return f.newNode(x)
	}
	used, child := f.used, int32(0)
	switch n := f.nodes[t]; {
	case x == n.value:
		f.nodes[t].count++
	case x < n.value:
		child = f.insert(n.left, x)
		if c := &f.nodes[child]; c.priority >= n.priority {
			f.nodes[t].left, c.right = c.right, t
			f.summarise(t)
			return f.summarise(child)
		}
		f.nodes[t].left = child
	default:
		child = f.insert(n.right, x)
		if c := &f.nodes[child]; c.priority > n.priority {
			f.nodes[t].right, c.left = c.left, t
			f.summarise(t)
			return f.summarise(child)
		}
		f.nodes[t].right = child
	}
	if f.number != nil {
		return f.summarise(t)
	}
	// Adjusting the description spares a visit to the other child, which is seldom in the cache.
	n := &f.nodes[t]
	n.size, n.distinct, n.most = n.size+1, n.distinct+int32(f.used-used), max(n.most, n.count, f.nodes[child].most)
	return t
}

// remove returns the tree with one x fewer. It must hold one.
func (f *forest[V]) remove(t int32, x V) int32 {
	n, used := &f.nodes[t], f.used
	switch {
	case x < n.value:
		n.left = f.remove(n.left, x)
	case x > n.value:
		n.right = f.remove(n.right, x)
	case n.count > 1:
		n.count--
	default:
		rest := f.join(n.left, n.right)
		f.freeNode(t)
		return rest
	}
	if f.number != nil || f.ranksCounts && n.most > 1 {
		return f.summarise(t)
	}
	n.size, n.distinct = n.size-1, n.distinct+int32(f.used-used)
	return t
}

// join makes one tree of two, the first of which has the smaller values.
func (f *forest[V]) join(low, high int32) int32 {
	if low == 0 || high == 0 {
		return low + high
	}
	l, h := &f.nodes[low], &f.nodes[high]
	if l.priority >= h.priority {
		l.right = f.join(l.right, high)
		return f.summarise(low)
	}
	h.left = f.join(low, h.left)
	return f.summarise(high)
}

// freeTree frees a whole tree.
func (f *forest[V]) freeTree(t int32) {
	if t != 0 {
		f.freeTree(f.nodes[t].left)
		f.freeTree(f.nodes[t].right)
		f.freeNode(t)
	}
}

// nth returns the value at place k of a tree's order, counted from 0.
func (f *forest[V]) nth(t int32, k int) V {
	for {
		n := &f.nodes[t]
		switch before := int(f.nodes[n.left].size); {
		case k < before:
			t = n.left
		case k < before+int(n.count):
			return n.value
		default:
			t, k = n.right, k-before-int(n.count)
		}
	}
}

// commonest returns the smallest of the values that a tree, not empty, holds most often.
func (f *forest[V]) commonest(t int32) V {
	for {
		switch n := &f.nodes[t]; n.most {
		case f.nodes[n.left].most:
			t = n.left
		case n.count:
			return n.value
		default:
			t = n.right
		}
	}
}

// split sums a tree's values up to limit, and those above it.
func (f *forest[V]) split(t int32, limit float64) (low, high floatSum) {
	for t != 0 {
		if n := &f.nodes[t]; f.number(n.value) <= limit {
			low = mergeFloatSums(low, mergeFloatSums(f.sums[n.left], f.own(t)))
			t = n.right
		} else {
			high = mergeFloatSums(high, mergeFloatSums(f.sums[n.right], f.own(t)))
			t = n.left
		}
	}
	return low, high
}

// memory leaves out free nodes, which the next values will take.
func (f *forest[V]) memory() int64 {
	return (footprint(f.nodes) + footprint(f.sums)) * (f.used + 1) / int64(len(f.nodes))
}
