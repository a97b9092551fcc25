package cluster

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// flip changes one bit of every copy of a text in a node's Raft log.
func flip(t *testing.T, n *node, text string) {
	path := filepath.Join(n.Dir, "raft", "log")
	whole, err := os.ReadFile(path)
	must(t, err)
	if !bytes.Contains(whole, []byte(text)) {
		t.Fatalf("the log of node %s lacks %q", n.name, text)
	}
	flipped := []byte(text)
	flipped[0] ^= 1
	must(t, os.WriteFile(path, bytes.ReplaceAll(whole, []byte(text), flipped), 0o600))
}

func TestANodeWithADamagedLogIsRepairedFromTheOthers(t *testing.T) {
	t.Parallel()
	c := plan(t).start()
	c.awaitVoters()
	c.writer().Exec("CREATE TABLE notes (note text); INSERT INTO notes VALUES ('the first note')")
	c.agree("SELECT * FROM notes")

	// The second is the leader, and needs the vote that the first got back.
	for round, pick := range []func() *node{func() *node { return c.others(c.leader())[0] }, c.leader} {
		n, note := pick(), fmt.Sprint("the note of round ", round)
		c.writer().Exec("INSERT INTO notes VALUES ('" + note + "')")
		c.agree("SELECT * FROM notes")
		n.Kill()
		flip(t, n, note)
		must(t, n.Restart())
		if !strings.Contains(n.Log(), "does not match its checksum") {
			t.Errorf("node %s does not say what it found:\n%s", n.name, n.Log())
		}
		c.awaitVoters()
	}
	c.writer().Exec("INSERT INTO notes VALUES ('the last note')")
	if got := strings.Join(c.agree("SELECT * FROM notes"), ", "); got != "the first note, the note of round 0, the note of round 1, the last note" {
		t.Error(got)
	}
}
