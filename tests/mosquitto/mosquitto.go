// Package mosquitto runs the real MQTT broker on loopback for a test or the
// benchmark. It knows nothing of the product.
package mosquitto

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"tocsin/tests/child"
)

// ErrMissing says that the broker is not installed.
var ErrMissing = errors.New("mosquitto is not installed; tests/connect/install installs it")

// A Broker keeps any number of messages for a session, in memory.
type Broker struct {
	*child.Process
	Port    int
	command []string
}

// Launch starts a broker with its files in dir, and further lines of configuration. The caller must Kill it.
func Launch(dir string, settings ...string) (*Broker, error) {
	program, err := exec.LookPath("mosquitto")
	if err != nil {
		if program, err = exec.LookPath("/usr/sbin/mosquitto"); err != nil {
			return nil, ErrMissing
		}
	}
	me, err := user.Current()
	if err != nil {
		return nil, err
	}
	b := &Broker{}
	if b.Port, err = child.FreePort(); err != nil {
		return nil, err
	}
	file := filepath.Join(dir, "mosquitto.conf")
	config := fmt.Sprintf("user %s\nmax_queued_messages 0\nlog_type error\nlog_type information\nlog_type subscribe\nlistener %d 127.0.0.1\n%s\n",
		me.Username, b.Port, strings.Join(settings, "\n"))
	if err := os.WriteFile(file, []byte(config), 0o600); err != nil {
		return nil, err
	}
	b.command = []string{program, "-c", file}
	return b, b.start()
}

func (b *Broker) start() (err error) {
	if b.Process, err = child.Start(exec.Command(b.command[0], b.command[1:]...), syscall.SIGKILL); err != nil {
		return err
	}
	return b.awaitLog(" running")
}

// Restart kills the broker, and starts one that has no sessions and an empty log on the same port.
func (b *Broker) Restart() error {
	b.Kill()
	return b.start()
}

// Addr returns the broker's HOST:PORT.
func (b *Broker) Addr() string { return fmt.Sprintf("127.0.0.1:%d", b.Port) }

// AwaitSubscriber returns once a client has subscribed to filter with QoS 1.
func (b *Broker) AwaitSubscriber(filter string) error { return b.awaitLog(" 1 " + filter + "\n") }

func (b *Broker) awaitLog(text string) error {
	return b.Await(2*time.Minute, func() bool { return strings.Contains(b.Output(), text) })
}
