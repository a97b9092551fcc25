package turn

import "golang.org/x/sys/unix"

// niceness leaves a query a quarter of a core that something else wants too.
const niceness = 5

func currentThread() int { return unix.Gettid() }

// lower makes a thread nicer than it is. Where that is forbidden, queries still take turns.
func lower(thread int) {
	// The system call gives 20 less the nice value.
	if inverted, err := unix.Getpriority(unix.PRIO_PROCESS, thread); err == nil {
		_ = unix.Setpriority(unix.PRIO_PROCESS, thread, 20-inverted+niceness)
	}
}
