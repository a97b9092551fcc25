package cluster

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"

	"tocsin/storage/sqlerr"
)

// formatVersion numbers the layout of Raft's files, of its entries and of the
// messages between nodes.
const formatVersion = 1

// A member's data directory has a directory with a file that says who it is,
// Raft's log, and the checkpoints that are being sent or received.
const (
	directoryName = "raft"
	memberName    = "MEMBER"
	memberLines   = "tocsin raft format %d\ngroup %d\nnode %s\n"
	logName       = "log"
	transfersName = "transfers"
)

// RefuseMember fails if a data directory is a cluster member's. Writes made to
// it alone would be missing from the log, and the nodes would differ for good.
func RefuseMember(dir string) error {
	if _, err := os.Stat(filepath.Join(dir, directoryName, memberName)); err != nil {
		return nil
	}
	return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "data directory %q belongs to a node of a cluster", dir).
		WithHint("Start it with --node and --peers. To serve its data alone, use a backup, or a copy without the directory %q.", directoryName)
}

// disk is Raft's log, its votes and its snapshots.
type disk struct {
	*raftboltdb.BoltStore
	snapshots snapshots
	dir       string
	// member is false until the node has founded the cluster or been admitted.
	member bool
}

func openDisk(data string, config Config, f *fsm) (_ *disk, err error) {
	d := &disk{dir: filepath.Join(data, directoryName)}
	if d.member, err = checkMember(d.dir, config); err != nil {
		return nil, err
	}
	damaged := sqlerr.New(sqlerr.DataCorrupted, "a part of data directory %q is missing", data).
		WithHint("Empty the directory and start the node again: it gets the data from the others.")
	logPath, transfers := filepath.Join(d.dir, logName), filepath.Join(d.dir, transfersName)
	scraps := transfers
	if !d.member {
		scraps = d.dir
	} else if _, err := os.Stat(logPath); err != nil {
		return nil, damaged
	}
	if err := errors.Join(os.RemoveAll(scraps), os.MkdirAll(transfers, 0o750)); err != nil {
		return nil, err
	}
	d.BoltStore, err = raftboltdb.New(raftboltdb.Options{
		Path: logPath, MsgpackUseNewTimeFormat: true,
		BoltOptions: &bbolt.Options{NoFreelistSync: true, FreelistType: bbolt.FreelistMapType},
	})
	if err != nil {
		return nil, fmt.Errorf("opening the Raft log %q: %w", logPath, err)
	}
	if err = d.snapshots.init(d.BoltStore, transfers, f); err == nil && d.snapshots.index() > 0 && f.position().index == 0 {
		err = damaged
	}
	if err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

func checkMember(dir string, config Config) (member bool, err error) {
	text, err := os.ReadFile(filepath.Join(dir, memberName))
	if errors.Is(err, os.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	var version, group int64
	var name string
	_, err = fmt.Sscanf(string(text), memberLines, &version, &group, &name)
	switch {
	case version > formatVersion:
		return false, sqlerr.New(sqlerr.FeatureNotSupported, "%q has format %d, and this tocsin reads formats up to %d", dir, version, formatVersion).
			WithHint("Run the newer tocsin that wrote it.")
	case err != nil:
		return false, sqlerr.New(sqlerr.DataCorrupted, "cannot read the file %s in %q: %v", memberName, dir, err).
			WithHint("Empty the data directory and start the node again: it gets the data from the others.")
	case name != config.Name || group != config.Group:
		return false, sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "%q belongs to node %s of Raft group %d", filepath.Dir(dir), name, group).
			WithHint("Pass --node %s --raft-group %d, or choose another directory with --data.", name, group)
	}
	return true, nil
}

// enrol records that the node is a member. From then on it may vote.
func (d *disk) enrol(config Config) error {
	path := filepath.Join(d.dir, memberName)
	if err := os.WriteFile(path+".tmp", fmt.Appendf(nil, memberLines, formatVersion, config.Group, config.Name), 0o640); err != nil {
		return err
	}
	if err := syncPaths(path+".tmp", d.dir, filepath.Dir(d.dir)); err != nil {
		return err
	}
	return errors.Join(os.Rename(path+".tmp", path), syncPaths(d.dir))
}

func syncPaths(paths ...string) error {
	for _, path := range paths {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		if err := errors.Join(file.Sync(), file.Close()); err != nil {
			return err
		}
	}
	return nil
}

// IsMonotonic has Raft delete the whole log when a checkpoint has come, so that
// entries from before it, which may never have been committed, are not passed on.
func (*disk) IsMonotonic() bool { return true }

var _ raft.MonotonicLogStore = (*disk)(nil)
