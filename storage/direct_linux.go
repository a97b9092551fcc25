package storage

import (
	"errors"
	"io"
	"os"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// directFile overwrites pages durably through the kernel's asynchronous I/O,
// one write at a time. A goroutine waits for the disk as it would for a socket.
type directFile struct {
	file    *os.File
	context uintptr
	// bell is an eventfd that the kernel rings after each write. Nobody need read
	// it, since Go's poller looks for edges.
	bell    *os.File
	ringing syscall.RawConn

	request  ioRequest
	requests [1]*ioRequest
	result   ioResult
	errno    syscall.Errno
	// blocks is set if the last write took longer than slowSubmit to start.
	blocks bool
}

const slowSubmit = 200 * time.Microsecond

// ioRequest is Linux's struct iocb.
type ioRequest struct {
	_, _         uint64
	opcode, _    uint16
	fd           uint32
	buffer, size uint64
	offset       int64
	_            uint64
	flags, bell  uint32
}

// ioResult is Linux's struct io_event.
type ioResult struct {
	_, _       uint64
	written, _ int64
}

// openDirect tries out writing the file's first page, and fails if the file system
// or the kernel has no such writes.
func openDirect(path string, page []byte) (_ *directFile, err error) {
	const opcodeWrite, flagBell = 1, 1
	f := &directFile{}
	if f.file, err = os.OpenFile(path, os.O_WRONLY|unix.O_DIRECT|unix.O_DSYNC, 0); err != nil {
		return nil, err
	}
	// Each write would otherwise have to take its page out of the cache.
	_ = unix.Fadvise(int(f.file.Fd()), 0, 0, unix.FADV_DONTNEED)
	bell, err := unix.Eventfd(0, unix.EFD_NONBLOCK|unix.EFD_CLOEXEC)
	if err != nil {
		return nil, errors.Join(err, f.file.Close())
	}
	f.bell = os.NewFile(uintptr(bell), "eventfd")
	if f.ringing, err = f.bell.SyscallConn(); err != nil {
		return nil, errors.Join(err, f.close())
	}
	if _, _, errno := unix.Syscall(unix.SYS_IO_SETUP, 1, uintptr(unsafe.Pointer(&f.context)), 0); errno != 0 {
		return nil, errors.Join(errno, f.close())
	}
	f.request = ioRequest{opcode: opcodeWrite, fd: uint32(f.file.Fd()), flags: flagBell, bell: uint32(bell)}
	f.requests[0] = &f.request
	if err = f.start(page, 0); err == nil {
		err = f.wait()
	}
	if err != nil {
		return nil, errors.Join(err, f.close())
	}
	return f, nil
}

// start begins to write aligned pages, which must be kept unchanged until wait returns.
func (f *directFile) start(pages []byte, at int64) error {
	f.request.buffer, f.request.size, f.request.offset = uint64(uintptr(unsafe.Pointer(&pages[0]))), uint64(len(pages)), at
	// Telling Go's scheduler of the call would wake its monitor thread, so that is
	// done only where the file system has been seen to block in it. If it blocks
	// unannounced, the next garbage collection stops the whole process until it returns.
	started := time.Now()
	var errno syscall.Errno
	if f.blocks {
		_, _, errno = unix.Syscall(unix.SYS_IO_SUBMIT, f.context, 1, uintptr(unsafe.Pointer(&f.requests)))
	} else {
		_, _, errno = unix.RawSyscall(unix.SYS_IO_SUBMIT, f.context, 1, uintptr(unsafe.Pointer(&f.requests)))
	}
	if f.blocks = time.Since(started) > slowSubmit; errno != 0 {
		return f.failure(errno)
	}
	return nil
}

func (f *directFile) failure(cause error) error {
	return &os.PathError{Op: "write", Path: f.file.Name(), Err: cause}
}

func (f *directFile) wait() error {
	switch err := f.ringing.Read(f.collect); {
	case err != nil:
		return f.failure(err)
	case f.errno != 0:
		return f.failure(f.errno)
	case f.result.written < 0:
		return f.failure(syscall.Errno(-f.result.written))
	case uint64(f.result.written) != f.request.size:
		return f.failure(io.ErrShortWrite)
	}
	return nil
}

// collect takes the write's result, if it has one yet.
func (f *directFile) collect(uintptr) (done bool) {
	var noWait unix.Timespec
	n, _, errno := unix.RawSyscall6(unix.SYS_IO_GETEVENTS, f.context, 0, 1, uintptr(unsafe.Pointer(&f.result)), uintptr(unsafe.Pointer(&noWait)), 0)
	f.errno = errno
	return n == 1 || errno != 0 && errno != unix.EINTR
}

func (f *directFile) close() error {
	if f.context != 0 {
		_, _, _ = unix.Syscall(unix.SYS_IO_DESTROY, f.context, 0, 0)
	}
	return errors.Join(f.bell.Close(), f.file.Close())
}
