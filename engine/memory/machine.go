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
