package committed_test

import (
	"testing"

	"tocsin/tests/embedded"
)

func TestAStateStaysAsItWasWhenTheNextIsPublished(t *testing.T) {
	db := embedded.With(t, "s")
	latest, stream := db.Host.Latest, db.Catalog().Tables["s"]
	before, err := latest.Acquire()
	db.Must(err)
	defer before.Release()
	for n := range int64(2) { // recent blocks are kept once somebody has waited
		changed := latest.Changed()
		db.Insert("s", embedded.Row{n})
		<-changed
	}
	after, err := latest.Acquire()
	db.Must(err)
	defer after.Release()
	old, _ := before.Extent(stream.ID)
	now, _ := after.Extent(stream.ID)
	rows, err := after.RecentRows(stream, 1)
	if err != nil || old.Next != 0 || now.Next != 2 || rows == nil || embedded.Lines(rows)[0] != "1|0|0" {
		t.Errorf("the extents are %v and %v, and the recent rows %v (%v)", old, now, rows, err)
	}
}
