// Package engines checks the engines from outside: against published cases, real
// data and the naive model, through the real program where that is quick enough,
// and in process, on a fake disk and clock, for the random scripts.
package engines

import (
	"flag"
	"log"
	"os"
	"runtime/debug"
	"testing"

	"tocsin/tests/need"
)

// TestMain makes every run draw the same cases, unless -rapid.seed says otherwise.
func TestMain(m *testing.M) {
	defaults := map[string]string{"rapid.seed": "1", "rapid.checks": "700", "rapid.nofailfile": "true"}
	if need.Long() {
		defaults["rapid.checks"] = "20000"
	}
	for name, value := range defaults {
		if err := flag.Set(name, value); err != nil {
			log.Fatal(err)
		}
	}
	debug.SetGCPercent(800) // the scripts make much garbage, and keep little
	os.Exit(m.Run())
}
