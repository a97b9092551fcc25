package pgwire

import "golang.org/x/sys/unix"

// hungUp reports, without reading or waiting, whether the peer has closed the
// socket. Package net can tell that only by reading all that came before.
func hungUp(fd uintptr) bool {
	fds := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLRDHUP}}
	n, err := unix.Poll(fds, 0)
	return err == nil && n > 0
}
