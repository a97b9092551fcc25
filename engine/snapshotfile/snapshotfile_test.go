package snapshotfile_test

import (
	"testing"

	"tocsin/engine/catalog"
	"tocsin/storage/sqlerr"
	"tocsin/tests/embedded"
)

func TestADroppedEngineLeavesAFileThatOnlyItsDefinitionLoads(t *testing.T) {
	const options = " WITH (snapshot_dir = 'files', snapshot_interval = 100)"
	db := embedded.With(t, "s")
	db.Must(db.Disk.MkdirAll("files", 0o700))
	db.Anomaly("e", "s", "o", "METRICS (v > prev(v))"+options)
	db.Insert("s", embedded.Row{1, 1, 1}, embedded.Row{2, 1, 1})
	def := db.Catalog().Engines["e"].Definition
	_, err := db.Define.Drop(t.Context(), catalog.EngineObject, []string{"e"}, false, false)
	db.Must(err)
	file, err := db.Host.Files.Load(def, embedded.Columns)
	if err != nil || file.Offset != 2 || file.Engine.Stats().Keys != 2 {
		t.Fatalf("%+v, %v", file, err)
	}
	other := db.Parse("CREATE ANOMALY ENGINE e ON s INTO o TIME n KEY (k) METRICS (v < prev(v))" + options)
	if _, err := db.Host.Files.Load(other, embedded.Columns); !sqlerr.Is(err, sqlerr.InvalidObjectDefinition) {
		t.Error(err)
	}
}
