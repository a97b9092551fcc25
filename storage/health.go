package storage

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"tocsin/storage/sqlerr"
)

// Pebble retries a failed flush for ever, while writers wait. After this many
// failures in a row, or while writes are stalled, the store gives up instead.
const maxFlushErrors = 10

// failureRun counts failures in a row.
type failureRun struct {
	mu    sync.Mutex
	count int
	since time.Time
}

// giveUp adds a failure, and reports whether to give up.
func (s *failureRun) giveUp(err error) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.count++; s.count == 1 {
		s.since = time.Now()
	}
	return s.count >= maxFlushErrors && (!errors.Is(err, syscall.ENOSPC) || time.Since(s.since) >= roomPatience)
}

func (s *failureRun) end() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.count = 0
}

// health turns Pebble's ways of reporting a broken disk (a fatal log line, a
// panic, endless retries) into one closed channel.
type health struct {
	log    *slog.Logger
	once   sync.Once
	failed chan struct{}
	err    error

	flushErrors, stallErrors failureRun
	stalled                  atomic.Bool
	lastLogged, lastFault    atomic.Int64
}

func (h *health) init(log *slog.Logger) { h.log, h.failed = log, make(chan struct{}) }

func (h *health) fail(cause error) {
	h.once.Do(func() {
		h.err = cause
		close(h.failed)
	})
}

func (h *health) reason() error {
	select {
	case <-h.failed:
		return sqlerr.New(sqlerr.IOError, "the disk failed: %v", h.err).
			WithHint("Mend the disk and start the server again: it recovers every write that it acknowledged.")
	default:
		return nil
	}
}

// writeLog runs a call that writes to Pebble's log, where any error is fatal.
func (h *health) writeLog(call func() error) (err error) {
	if err := h.reason(); err != nil {
		return err
	}
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("%v", p)
		}
		if err != nil {
			h.fail(err)
			err = h.reason()
		}
	}()
	return call()
}

// watch runs a call that a failing disk may block for ever, and returns early if it does.
func (h *health) watch(call func() error) error {
	done := make(chan error, 1)
	go func() {
		var err error
		if fatal := h.writeLog(func() error { err = call(); return nil }); fatal != nil {
			err = fatal
		}
		done <- err
	}()
	select {
	case err := <-done:
		return err
	case <-h.failed:
		return h.reason()
	}
}

// watchLog is watch for a call whose error is fatal, as with writeLog.
func (h *health) watchLog(call func() error) error {
	return h.watch(func() error { return h.writeLog(call) })
}

// Infof implements pebble.Logger.
func (h *health) Infof(format string, args ...any) { h.log.Debug(fmt.Sprintf(format, args...)) }

// Errorf implements pebble.Logger. A retried fault is logged once a second.
func (h *health) Errorf(format string, args ...any) {
	if now := time.Now().Unix(); h.lastLogged.Swap(now) != now {
		h.log.Error("storage fault", "error", fmt.Sprintf(format, args...))
	}
}

// Fatalf implements pebble.Logger. Pebble must not go on, so it never returns.
func (h *health) Fatalf(format string, args ...any) { _ = h.halt(fmt.Errorf(format, args...)) }

// faultSince reports whether a flush or compaction has failed since t.
func (h *health) faultSince(t time.Time) bool { return h.lastFault.Load() > t.UnixNano() }

// halt returns only if err is nil. Otherwise the store fails.
func (h *health) halt(err error) error {
	if err != nil {
		h.fail(err)
		select {}
	}
	return nil
}

// listener calls makeRoom when a flush or a compaction has failed, before it is tried again.
func (h *health) listener(makeRoom func()) *pebble.EventListener {
	return &pebble.EventListener{
		// Left unset, a damaged block would end the process, not only the read.
		DataCorruption: func(info pebble.DataCorruptionInfo) { h.Errorf("%s is damaged: %v", info.Path, info.Details) },
		FlushEnd: func(info pebble.FlushInfo) {
			// A flush that had nothing left to write is reported as an error too.
			if info.Err == nil || strings.Contains(info.Err.Error(), "empty table") {
				h.flushErrors.end()
			} else if h.flushErrors.giveUp(info.Err) {
				h.fail(info.Err)
			}
		},
		WriteStallBegin: func(pebble.WriteStallBeginInfo) { h.stalled.Store(true) },
		WriteStallEnd:   func() { h.stalled.Store(false); h.stallErrors.end() },
		BackgroundError: func(err error) {
			makeRoom()
			h.Errorf("%v", err)
			h.lastFault.Store(time.Now().UnixNano())
			if h.stalled.Load() && h.stallErrors.giveUp(err) {
				h.fail(err)
			}
			if h.reason() != nil {
				select {} // stop the retries
			}
		},
	}
}
