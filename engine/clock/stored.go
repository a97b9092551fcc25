package clock

import (
	"tocsin/engine/spec"
	"tocsin/storage/block"
	"tocsin/storage/pack"
)

// Commit returns the stored form of a clock, which leaves out its limit.
func Commit(now spec.Clock) block.Commit {
	return block.Commit{Wall: now.Wall, Running: now.Running, Down: now.Down}
}

// Of returns the clock of a stored commit.
func Of(c block.Commit) spec.Clock { return spec.Clock{Wall: c.Wall, Running: c.Running, Down: c.Down} }

// Append appends a clock, for Read.
func Append(b []byte, now spec.Clock) []byte { return Commit(now).Append(b) }

// Read reads what Append wrote.
func Read(r *pack.Reader) spec.Clock { return Of(block.ReadCommit(r)) }
