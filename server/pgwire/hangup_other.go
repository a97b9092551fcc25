//go:build !linux

package pgwire

import (
	"errors"

	"golang.org/x/sys/unix"
)

// hungUp reports, without reading or waiting, whether the peer has closed the
// socket. It cannot see past bytes that are still unread.
func hungUp(fd uintptr) bool {
	n, _, err := unix.Recvfrom(int(fd), make([]byte, 1), unix.MSG_PEEK|unix.MSG_DONTWAIT)
	return (err == nil && n == 0) || errors.Is(err, unix.ECONNRESET)
}
