// Package engines checks the engines from outside: against published cases, real
// data and the naive model, through the real program where that is quick enough,
// and in process, on a fake disk and clock, for the random scripts.
package engines

import (
	"flag"
	"log"
	"os"
	"testing"

	"tocsin/tests/need"
)

// TestMain makes every run draw the same cases, unless -rapid.seed says otherwise.
func TestMain(m *testing.M) {
	defaults := map[string]string{"rapid.seed": "1", "rapid.checks": "400", "rapid.nofailfile": "true"}
	if need.Long() {
		defaults["rapid.checks"] = "10000"
	}
	for name, value := range defaults {
		if err := flag.Set(name, value); err != nil {
			log.Fatal(err)
		}
	}
	os.Exit(m.Run())
}
