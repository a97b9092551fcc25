// Package child runs programs that must not outlive the test or benchmark that
// started them. It knows nothing of what they are.
package child

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"syscall"
	"time"
)

// A Process is a started program.
type Process struct {
	cmd    *exec.Cmd
	output Output
	done   chan struct{}
	err    error // valid once done is closed
}

// Start starts cmd, and keeps whichever of its outputs it has not redirected.
// On Linux the kernel sends it orphaned when this process dies, however it dies.
func Start(cmd *exec.Cmd, orphaned syscall.Signal) (*Process, error) {
	p := &Process{cmd: cmd, done: make(chan struct{})}
	if cmd.Stdout == nil {
		cmd.Stdout = &p.output
	}
	if cmd.Stderr == nil {
		cmd.Stderr = &p.output
	}
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	signalOrphan(cmd.SysProcAttr, orphaned)
	cmd.WaitDelay = 5 * time.Second // a grandchild may hold the pipes open
	started := make(chan error)
	go func() {
		// The signal comes when the starting thread ends, so hold on to it.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			p.err = cmd.Wait()
			close(p.done)
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return p, nil
}

// Pid returns the process's id.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Output returns what the process has printed so far.
func (p *Process) Output() string { return p.output.String() }

// Done is closed once the process has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Ended reports whether the process has ended.
func (p *Process) Ended() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Wait waits for the process to end, and returns nil if its status was 0.
func (p *Process) Wait() error {
	<-p.done
	return p.err
}

// Kill ends the process at once, as kill -9 does, and waits for it.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // fails only if it has ended already
	<-p.done
}

// Stop sends a signal and returns as Wait does. A process that is still there
// after patience is killed, which is an error.
func (p *Process) Stop(signal os.Signal, patience time.Duration) error {
	_ = p.cmd.Process.Signal(signal) // fails only if it has ended already
	select {
	case <-p.done:
		return p.err
	case <-time.After(patience):
		p.Kill()
		return fmt.Errorf("%s was still running %v after the signal %q", p.cmd.Path, patience, signal)
	}
}

// Await polls ready until it holds. It fails, with the process's output, if the
// process ends first, or kills it if that takes longer than patience.
func (p *Process) Await(patience time.Duration, ready func() bool) error {
	for deadline := time.Now().Add(patience); ; time.Sleep(5 * time.Millisecond) {
		ended := p.Ended()
		switch {
		case ready():
			return nil
		case ended:
			return fmt.Errorf("%s ended before it was ready (%v):\n%s", p.cmd.Path, p.cmd.ProcessState, p.Output())
		case time.Now().After(deadline):
			p.Kill()
			return fmt.Errorf("%s was not ready after %v:\n%s", p.cmd.Path, patience, p.Output())
		}
	}
}

// FreePort returns a loopback port that was free a moment ago.
func FreePort() (int, error) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	defer l.Close()
	return l.Addr().(*net.TCPAddr).Port, nil
}

// Output is a buffer that can be read while a process writes to it.
type Output struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (o *Output) Write(b []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.Write(b)
}

func (o *Output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.String()
}
