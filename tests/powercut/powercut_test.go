package powercut

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"tocsin/engine"
)

const (
	powerCuts      = 2000
	faultsPerPlant = 8
)

var (
	firstSeed  = flag.Int("first", 0, "the first `seed`")
	seeds      = flag.Int("seeds", 0, "run this `number` of seeds in place of the quick sample")
	faultsEach = flag.Int("faults", faultsPerPlant, "the `number` of faults in each seed")
)

// tally counts faults by what the database was doing.
type tally struct {
	mu     sync.Mutex
	phases map[string]int
}

func (t *tally) add(phase string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.phases == nil {
		t.phases = map[string]int{}
	}
	t.phases[phase]++
}

// life runs the database until the fault strikes. After an I/O error it goes on
// for a while, since the database may too.
func (p *plant) life(d *disk) (err error) {
	p.enter("recovery")
	db, err := engine.Open(engine.Options{Dir: "data", FS: d.fs(), Clock: p.clock, CheckpointRows: 1 + p.random.Int64N(60), UndoRows: 1 + p.random.Int64N(8)})
	if err != nil {
		return err
	}
	d.started()
	defer func() {
		if d.fault != powerCut {
			d.remains()
		}
		_ = db.Close()
	}()
	if err := errors.Join(p.check(db), p.build(db)); err != nil {
		return err
	}
	for extra := 3; extra > 0 && db.Err() == nil; {
		if p.random.IntN(150) == 0 {
			p.enter("clean stop")
			return db.Close()
		}
		if err := p.step(db); err != nil && !d.struck() {
			return err
		}
		if d.struck() {
			if extra--; d.fault == powerCut {
				return nil
			}
		}
	}
	if err := db.Err(); err != nil {
		return err
	}
	return p.check(db)
}

// endure puts one plant through its faults, and then checks it on a sound disk.
func endure(seed uint64, faults []fault, forgetful bool, struck *tally) error {
	p, mem := newPlant(seed), vfs.NewCrashableMem()
	for n := 0; n < *faultsEach; {
		d := &disk{mem: mem, fault: faults[p.random.IntN(len(faults))], forgetful: forgetful, random: rand.New(rand.NewPCG(seed, uint64(n)))}
		d.countdown, d.sparesStart = 1+p.random.IntN(80), p.random.IntN(3) > 0
		d.strike = func() { p.note(func() { p.frozen = d.fault == powerCut; struck.add(p.phase) }) }
		done := make(chan error, 1)
		go func() { done <- p.life(d) }()
		select {
		case err := <-done:
			if errors.As(err, &broken{}) || err != nil && !d.struck() {
				return fmt.Errorf("seed %d, life %d: %w", seed, n, err)
			}
		case <-time.After(2 * time.Minute):
			panic(fmt.Sprintf("seed %d, life %d: the database hangs", seed, n))
		}
		if mem = d.remains(); d.struck() {
			n++
		}
		// A database whose disk failed is never closed, and would keep its files in memory.
		_ = d.mem.RemoveAll("data")
		p.note(func() { p.frozen = false })
		d.mu.Lock()
		d.strike = func() {}
		d.mu.Unlock()
	}
	db, err := engine.Open(engine.Options{Dir: "data", FS: mem, Clock: p.clock})
	if err != nil {
		return fmt.Errorf("seed %d: %w", seed, err)
	}
	return errors.Join(p.check(db), db.Close())
}

func endureAll(t *testing.T, total int, faults ...fault) map[string]int {
	var struck tally
	var workers sync.WaitGroup
	const parallel = 2
	for worker := range parallel {
		workers.Go(func() {
			for seed := *firstSeed + worker; seed < *firstSeed+cmp.Or(*seeds, total/faultsPerPlant) && !t.Failed(); seed += parallel {
				if err := endure(uint64(seed), faults, false, &struck); err != nil {
					t.Error(err)
				}
			}
		})
	}
	workers.Wait()
	t.Logf("faults struck in %v", struck.phases)
	return struck.phases
}

func TestPowerCutsLoseNothing(t *testing.T) {
	struck := endureAll(t, powerCuts, powerCut)
	for _, phase := range []string{"recovery", "writes and checkpoints", "staged writes", "merges and retention", "DDL", "clean stop"} {
		if struck[phase] == 0 {
			t.Errorf("no cut fell in %s", phase)
		}
	}
}

func TestDiskErrorsLoseNothing(t *testing.T) {
	endureAll(t, 400, oneError, writeErrors, readErrors)
}

func TestDroppingTheSyncIsFound(t *testing.T) {
	// Goroutines decide where a cut falls, so the few of one seed may all miss.
	var err error
	for seed := 0; seed < powerCuts/faultsPerPlant && err == nil; seed++ {
		err = endure(uint64(seed), []fault{powerCut}, true, &tally{})
	}
	if err == nil || !errors.As(err, &broken{}) && !strings.Contains(err.Error(), "does not exist") {
		t.Fatalf("with no sync of the log, the check found %v", err)
	}
	t.Log(err)
}
