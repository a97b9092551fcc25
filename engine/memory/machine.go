package memory

import (
	"sync"

	"github.com/KimMachineGun/automemlimit/memlimit"
	system "github.com/pbnjay/memory"
)

// Machine is the memory that the default limits are shares of, in bytes:
// the machine's, or less if the process's cgroup says so.
func Machine() int64 { return machineMemory() }

var machineMemory = sync.OnceValue(func() int64 {
	total := system.TotalMemory()
	if limit, err := memlimit.FromCgroup(); err == nil && limit > 0 {
		total = min(total, limit)
	}
	return int64(total)
})

// DefaultLimit is what engines may use of a machine's memory: half, but on a small one
// down to a quarter, so that queries and the rest of the server have room.
func DefaultLimit(machine int64) int64 {
	const rest = 1536 << 20
	return max(machine/4, min(machine/2, machine-rest))
}
