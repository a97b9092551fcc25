package cluster

import (
	"bytes"
	"errors"

	"github.com/hashicorp/go-msgpack/v2/codec"
	"github.com/hashicorp/raft"
	"go.etcd.io/bbolt"
)

// upgradeLog rewrites a log of format 1, whose buckets had other names and no
// checksums, and whose entries were in MessagePack. It leaves any other alone.
func upgradeLog(tx *bbolt.Tx) error {
	logs, conf := []byte("logs"), []byte("conf")
	if tx.Bucket(logs) == nil || tx.Bucket(conf) == nil {
		return nil
	}
	if err := createBuckets(tx); err != nil {
		return err
	}
	handle := &codec.MsgpackHandle{}
	err := tx.Bucket(logs).ForEach(func(key, value []byte) error {
		var entry raft.Log
		if codec.NewDecoderBytes(value, handle).Decode(&entry) != nil || !bytes.Equal(key, bigEndian(entry.Index)) {
			return damage("an entry of format 1 cannot be read")
		}
		return bucket{tx.Bucket(entriesBucket)}.putEntry(&entry)
	})
	if err != nil {
		return err
	}
	err = tx.Bucket(conf).ForEach(func(key, value []byte) error {
		return bucket{tx.Bucket(valuesBucket)}.put(key, bytes.Clone(value))
	})
	return errors.Join(err, tx.DeleteBucket(logs), tx.DeleteBucket(conf))
}
