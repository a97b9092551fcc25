//go:build !linux

package turn

// Only Linux gives each thread a nice value of its own.

func currentThread() int { return 0 }

func lower(int) {}
