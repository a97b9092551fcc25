package cluster

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"runtime/debug"

	"github.com/hashicorp/raft"
	"go.etcd.io/bbolt"

	"tocsin/storage/pack"
)

var errDamaged = errors.New("the Raft log is damaged")

func damage(cause string) error { return fmt.Errorf("%w: %s", errDamaged, cause) }

// The log's file has a bucket of entries by index, and one of the term, the vote
// and the snapshot by name.
var entriesBucket, valuesBucket = []byte("entries"), []byte("values")

// raftLog implements raft.LogStore and raft.StableStore on bbolt, with checksums.
type raftLog struct {
	db *bbolt.DB
	// damaged is told of damage that is found after the opening.
	damaged func(error)
}

// openLog reads and checks all of a log, or makes a new one.
func openLog(path string, create bool, damaged func(error)) (*raftLog, error) {
	if !create {
		if err := checkPages(path); err != nil {
			return nil, err
		}
	}
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{NoFreelistSync: true, FreelistType: bbolt.FreelistMapType})
	if err != nil {
		return nil, err
	}
	l := &raftLog{db: db, damaged: func(error) {}}
	err = l.transact(db.Update, func(tx *bbolt.Tx) error {
		if create {
			return createBuckets(tx)
		}
		if err := upgradeLog(tx); err != nil {
			return err
		}
		return errors.Join(bucket{tx.Bucket(entriesBucket)}.verify(), bucket{tx.Bucket(valuesBucket)}.verify())
	})
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	l.damaged = damaged
	return l, nil
}

func createBuckets(tx *bbolt.Tx) error {
	if _, err := tx.CreateBucket(entriesBucket); err != nil {
		return err
	}
	_, err := tx.CreateBucket(valuesBucket)
	return err
}

func (l *raftLog) Close() error { return l.db.Close() }

// transact runs work through the database's View or Update. To panic, or to fault
// in the mapped file, is how bbolt reports a page that has gone bad.
func (l *raftLog) transact(through func(func(*bbolt.Tx) error) error, work func(*bbolt.Tx) error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = damage(fmt.Sprint(cause))
		}
		if errors.Is(err, errDamaged) {
			l.damaged(err)
		}
	}()
	return through(work)
}

func (l *raftLog) view(name []byte, work func(bucket) error) error {
	return l.transact(l.db.View, func(tx *bbolt.Tx) error { return work(bucket{tx.Bucket(name)}) })
}

func (l *raftLog) update(name []byte, work func(bucket) error) error {
	return l.transact(l.db.Update, func(tx *bbolt.Tx) error { return work(bucket{tx.Bucket(name)}) })
}

func (l *raftLog) FirstIndex() (uint64, error) { return l.end((*bbolt.Cursor).First) }

func (l *raftLog) LastIndex() (uint64, error) { return l.end((*bbolt.Cursor).Last) }

func (l *raftLog) end(seek func(*bbolt.Cursor) (key, record []byte)) (index uint64, err error) {
	err = l.view(entriesBucket, func(b bucket) error {
		if key, _ := seek(b.Cursor()); key != nil {
			index = binary.BigEndian.Uint64(key)
		}
		return nil
	})
	return index, err
}

func (l *raftLog) GetLog(index uint64, entry *raft.Log) error {
	return l.view(entriesBucket, func(b bucket) error {
		value, err := b.get(bigEndian(index))
		if err != nil {
			return err
		} else if value == nil {
			return raft.ErrLogNotFound
		}
		r := pack.NewReader(value)
		*entry = raft.Log{Index: index, Term: r.Uint(), Type: raft.LogType(r.Uint()), Data: r.Bytes()}
		return r.Err()
	})
}

func (l *raftLog) StoreLog(entry *raft.Log) error { return l.StoreLogs([]*raft.Log{entry}) }

func (l *raftLog) StoreLogs(entries []*raft.Log) error {
	return l.update(entriesBucket, func(b bucket) error {
		for _, entry := range entries {
			if err := b.putEntry(entry); err != nil {
				return err
			}
		}
		return nil
	})
}

func (l *raftLog) DeleteRange(first, last uint64) error {
	return l.update(entriesBucket, func(b bucket) error {
		c := b.Cursor()
		for key, record := c.Seek(bigEndian(first)); key != nil && binary.BigEndian.Uint64(key) <= last; key, record = c.Seek(key) {
			if err := errors.Join(b.SetSequence(b.Sequence()-storedChecksum(record)), c.Delete()); err != nil {
				return err
			}
		}
		return nil
	})
}

func (l *raftLog) Set(key, value []byte) error {
	return l.update(valuesBucket, func(b bucket) error { return b.put(key, bytes.Clone(value)) })
}

// Get returns nil if there is no such value.
func (l *raftLog) Get(key []byte) (value []byte, err error) {
	err = l.view(valuesBucket, func(b bucket) error {
		value, err = b.get(key)
		return err
	})
	return value, err
}

func (l *raftLog) SetUint64(key []byte, n uint64) error { return l.Set(key, bigEndian(n)) }

func (l *raftLog) GetUint64(key []byte) (uint64, error) {
	value, err := l.Get(key)
	if value == nil {
		return 0, err
	}
	return binary.BigEndian.Uint64(value), nil
}

// IsMonotonic has Raft delete the whole log when a checkpoint has come, so that
// entries from before it, which may never have been committed, are not passed on.
func (*raftLog) IsMonotonic() bool { return true }

var _ raft.MonotonicLogStore = (*raftLog)(nil)

func bigEndian(n uint64) []byte { return binary.BigEndian.AppendUint64(nil, n) }

// bucket holds records: each is a value, and the checksum of that and its key.
// The bucket's sequence is the sum of the checksums, so a lost record shows too.
type bucket struct{ *bbolt.Bucket }

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(key, value []byte) uint32 {
	return crc32.Update(crc32.Checksum(key, castagnoli), castagnoli, value)
}

func storedChecksum(record []byte) uint64 {
	if len(record) < crc32.Size {
		return 0
	}
	return uint64(binary.BigEndian.Uint32(record[len(record)-crc32.Size:]))
}

func checkRecord(key, record []byte) error {
	if len(record) < crc32.Size || storedChecksum(record) != uint64(checksum(key, record[:len(record)-crc32.Size])) {
		return damage(fmt.Sprintf("the record %.16x does not match its checksum", key))
	}
	return nil
}

// get returns a copy of a value, or nil.
func (b bucket) get(key []byte) ([]byte, error) {
	record := bytes.Clone(b.Get(key))
	if record == nil {
		return nil, nil
	}
	if err := checkRecord(key, record); err != nil {
		return nil, err
	}
	return record[:len(record)-crc32.Size], nil
}

// put keeps value, and appends to it.
func (b bucket) put(key, value []byte) error {
	record := binary.BigEndian.AppendUint32(value, checksum(key, value))
	sum := b.Sequence() - storedChecksum(b.Get(key)) + storedChecksum(record)
	return errors.Join(b.SetSequence(sum), b.Put(key, record))
}

func (b bucket) putEntry(entry *raft.Log) error {
	value := pack.Uint(pack.Uint(make([]byte, 0, 40+len(entry.Data)), entry.Term), uint64(entry.Type))
	return b.put(bigEndian(entry.Index), pack.Bytes(value, entry.Data))
}

func (b bucket) verify() error {
	if b.Bucket == nil {
		return damage("a bucket is missing")
	}
	var sum uint64
	err := b.ForEach(func(key, record []byte) error {
		sum += storedChecksum(record)
		return checkRecord(key, record)
	})
	if err == nil && sum != b.Sequence() {
		return damage("records are missing")
	}
	return err
}
