package block

import "tocsin/storage/pack"

// Commit says how a run of a block's rows arrived, which is all that an engine
// needs besides the rows to compute the same results again.
type Commit struct {
	Rows int
	// The server's clock, in microseconds; see spec.Clock.
	Wall, Running, Down int64
	// NoNewKeys says that engines took no new keys. Only format 1 sets it: an engine
	// now records its own limit, as an event.
	NoNewKeys bool
	// Begins is set on the first rows that a transaction wrote to the stream.
	Begins bool
}

// The fields of a commit, as columns. Running time and wall time move
// together, so their difference is all but constant.
const commitFields = 5

func (c Commit) fields() [commitFields]int64 {
	var flags int64
	if c.NoNewKeys {
		flags |= 1
	}
	if c.Begins {
		flags |= 2
	}
	return [...]int64{int64(c.Rows), c.Wall, c.Running - c.Wall, c.Down, flags}
}

func commitOf(f [commitFields]int64) Commit {
	return Commit{Rows: int(f[0]), Wall: f[1], Running: f[2] + f[1], Down: f[3], NoNewKeys: f[4]&1 != 0, Begins: f[4]&2 != 0}
}

// Append appends one commit, for ReadCommit.
func (c Commit) Append(b []byte) []byte {
	for _, f := range c.fields() {
		b = pack.Int(b, f)
	}
	return b
}

// ReadCommit reads what Commit.Append wrote.
func ReadCommit(r *pack.Reader) Commit {
	var f [commitFields]int64
	for i := range f {
		f[i] = r.Int()
	}
	return commitOf(f)
}

// AppendCommits appends a compressed list of commits to b.
func (c *Codec) AppendCommits(b []byte, commits []Commit) []byte {
	b = pack.Len(b, len(commits))
	for field := range commitFields {
		c.ints = c.ints[:0]
		for _, commit := range commits {
			c.ints = append(c.ints, commit.fields()[field])
		}
		b = appendInts(b, c.ints)
	}
	return b
}

// ReadCommits appends to dst what AppendCommits wrote.
func (c *Codec) ReadCommits(dst []Commit, r *pack.Reader) []Commit {
	n := int(min(r.Uint(), MaxRows))
	c.ints = c.ints[:0]
	for range commitFields {
		c.ints = readInts(c.ints, r, n)
	}
	for i := range n {
		var f [commitFields]int64
		for field := range f {
			f[field] = c.ints[field*n+i]
		}
		dst = append(dst, commitOf(f))
	}
	return dst
}
