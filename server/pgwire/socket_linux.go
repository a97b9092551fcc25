package pgwire

import (
	"io"
	"net"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// hungUp reports, without reading or waiting, whether the peer has closed the socket.
func hungUp(fd uintptr) bool {
	fds := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLRDHUP}}
	n, err := unix.Poll(fds, 0)
	return err == nil && n > 0
}

// quietSocket makes its small reads and writes, which never block, without
// telling Go's scheduler. That would wake its monitor thread after each wait
// for the client, at a cost greater than a one-row INSERT's.
type quietSocket struct {
	*net.TCPConn
	reading, writing transfer
}

func quiet(socket net.Conn) net.Conn {
	tcp, ok := socket.(*net.TCPConn)
	if !ok {
		return socket
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return socket
	}
	s := &quietSocket{TCPConn: tcp}
	s.reading.init(unix.SYS_READ, raw.Read)
	s.writing.init(unix.SYS_WRITE, raw.Write)
	return s
}

func (s *quietSocket) Read(b []byte) (int, error) {
	if len(b) == 0 || len(b) > smallBuffer {
		return s.TCPConn.Read(b)
	}
	n, err := s.reading.move(b)
	if n == 0 && err == nil {
		err = io.EOF
	}
	return n, err
}

func (s *quietSocket) Write(b []byte) (n int, err error) {
	if len(b) > 0 && len(b) <= smallBuffer {
		if n, err = s.writing.move(b); n == len(b) || err != nil {
			return n, err
		}
	}
	rest, err := s.TCPConn.Write(b[n:])
	return n + rest, err
}

// transfer is one direction of a socket. It keeps a call's arguments and
// results, so that making one allocates nothing.
type transfer struct {
	// retry calls try whenever the socket is ready, until that returns true.
	retry func(try func(fd uintptr) bool) error
	try   func(fd uintptr) bool

	mu    sync.Mutex
	bytes []byte
	moved uintptr
	errno syscall.Errno
}

func (t *transfer) init(call uintptr, retry func(func(uintptr) bool) error) {
	t.retry, t.try = retry, func(fd uintptr) bool {
		for t.errno = unix.EINTR; t.errno == unix.EINTR; {
			t.moved, _, t.errno = unix.RawSyscall(call, fd, uintptr(unsafe.Pointer(&t.bytes[0])), uintptr(len(t.bytes)))
		}
		return t.errno != unix.EAGAIN
	}
}

func (t *transfer) move(b []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.bytes = b
	err := t.retry(t.try)
	switch t.bytes = nil; {
	case err != nil:
		return 0, err
	case t.errno != 0:
		return 0, t.errno
	}
	return int(t.moved), nil
}
