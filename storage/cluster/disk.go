package cluster

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"tocsin/storage/sqlerr"
)

// formatVersion numbers the layout of Raft's files, of its entries and of the
// messages between nodes.
const formatVersion = 2

// A member's data directory has a directory with a file that says who it is,
// Raft's log, and the checkpoints that are being sent or received. From when
// damage to the log is found until it is repaired, another file says what it is.
const (
	directoryName = "raft"
	memberName    = "MEMBER"
	memberLines   = "tocsin raft format %d\ngroup %d\nnode %s\n"
	logName       = "log"
	damagedName   = "DAMAGED"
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
	*raftLog
	snapshots snapshots
	dir       string
	// member is false until the node has founded the cluster or been admitted.
	member bool
	// repairing is set if the node was a member, and has dropped its damaged log.
	// It must be admitted again, and keeps its data, all of which was committed.
	repairing bool
}

func openDisk(data string, config Config, f *fsm) (*disk, error) {
	d := &disk{dir: filepath.Join(data, directoryName)}
	version, err := checkMember(d.dir, config)
	if err != nil {
		return nil, err
	}
	d.member = version > 0
	incomplete := sqlerr.New(sqlerr.DataCorrupted, "a part of data directory %q is missing", data).
		WithHint("Empty the directory and start the node again: it gets the data from the others.")
	transfers := filepath.Join(d.dir, transfersName)
	scraps := transfers
	if !d.member {
		scraps = d.dir
	}
	if err := errors.Join(os.RemoveAll(scraps), os.MkdirAll(transfers, 0o750)); err != nil {
		return nil, err
	}
	if d.member && version < formatVersion { // before the log changes, so that an older tocsin never opens it
		if err := d.writeMember(config); err != nil {
			return nil, err
		}
	}
	if err := d.openLog(config, f); errors.Is(err, os.ErrNotExist) {
		return nil, incomplete
	} else if err != nil {
		return nil, err
	}
	if err = d.snapshots.init(d.raftLog, transfers, f); err == nil && d.snapshots.index() > 0 && f.position().index == 0 {
		err = incomplete
	}
	if err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

// openLog opens the log or, if that is damaged, an empty one in its place.
func (d *disk) openLog(config Config, f *fsm) (err error) {
	path, mark := filepath.Join(d.dir, logName), filepath.Join(d.dir, damagedName)
	stop := func(cause error) {
		unmarked := d.markDamaged(cause)
		f.machine.Fail(errors.Join(fmt.Errorf("%s: %w; start the node again, and it gets a new log from the others", path, cause), unmarked))
	}
	cause, err := os.ReadFile(mark)
	if errors.Is(err, os.ErrNotExist) {
		if d.raftLog, err = openLog(path, !d.member, stop); !errors.Is(err, errDamaged) {
			return err
		}
		cause, err = []byte(err.Error()), d.markDamaged(err)
	}
	if err != nil {
		return err
	}
	alone := fmt.Sprintf("To serve this node's data without the others, use a copy without the directory %q.", directoryName)
	if len(config.Peers) == 1 {
		return sqlerr.New(sqlerr.DataCorrupted, "%s: %s, and there is no other node to repair it from", path, cause).WithHint("%s", alone)
	}
	f.log.Error("dropping the Raft log; this node waits until a leader lets it join again", "path", path, "cause", string(cause), "hint", alone)
	d.member, d.repairing = false, true
	if err := os.RemoveAll(path); err != nil {
		return err
	}
	d.raftLog, err = openLog(path, true, stop)
	return err
}

// markDamaged keeps the node from voting, across restarts, until it is enrolled again.
func (d *disk) markDamaged(cause error) error {
	return errors.Join(os.WriteFile(filepath.Join(d.dir, damagedName), []byte(cause.Error()), 0o640), syncPaths(d.dir))
}

// checkMember returns the format of a member's files, or 0 if the node is none yet.
func checkMember(dir string, config Config) (version int64, err error) {
	text, err := os.ReadFile(filepath.Join(dir, memberName))
	if errors.Is(err, os.ErrNotExist) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	var group int64
	var name string
	_, err = fmt.Sscanf(string(text), memberLines, &version, &group, &name)
	switch {
	case version > formatVersion:
		return 0, sqlerr.New(sqlerr.FeatureNotSupported, "%q has format %d, and this tocsin reads formats up to %d", dir, version, formatVersion).
			WithHint("Run the newer tocsin that wrote it.")
	case err != nil || version < 1:
		return 0, sqlerr.New(sqlerr.DataCorrupted, "cannot read the file %s in %q: %v", memberName, dir, err).
			WithHint("Empty the data directory and start the node again: it gets the data from the others.")
	case name != config.Name || group != config.Group:
		return 0, sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "%q belongs to node %s of Raft group %d", filepath.Dir(dir), name, group).
			WithHint("Pass --node %s --raft-group %d, or choose another directory with --data.", name, group)
	}
	return version, nil
}

// enrol records that the node is a member. From then on it may vote.
func (d *disk) enrol(config Config) error {
	if err := d.writeMember(config); err != nil {
		return err
	}
	return errors.Join(os.RemoveAll(filepath.Join(d.dir, damagedName)), syncPaths(d.dir))
}

func (d *disk) writeMember(config Config) error {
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
