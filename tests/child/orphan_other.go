//go:build !linux

package child

import "syscall"

// Only Linux can signal a process when its parent dies.
func signalOrphan(*syscall.SysProcAttr, syscall.Signal) {}
