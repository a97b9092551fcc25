package storage

import (
	"encoding/binary"
	"math"
)

// Every key starts with one of these bytes and the id of its owner, a table,
// engine or job. Numbers are big-endian, so keys sort by them.
const (
	blockPrefix    = 'b' // first offset: an Entry
	delayPrefix    = 'c' // how far a stream's clock is behind the server's
	blobPrefix     = 'd' // blob id, piece: part of a staged block or checkpoint
	eventPrefix    = 'e' // sequence number: something that happened to an engine
	answerPrefix   = 'i' // with a period of time for its owner; a request's key: the answer that it got
	journalPrefix  = 'j' // the stamp of the last commit
	rowPrefix      = 'k' // primary key: a row
	objectPrefix   = 'o' // the owner's definition
	progressPrefix = 'p' // a table's Extent, an engine's checkpoint, a job's position
	replicaPrefix  = 'r' // a Replica's own records
	stagedPrefix   = 's' // blob id: the blob is not published yet
	marksPrefix    = 'x' // page: which of its offsets are those of deleted rows
	unerasedPrefix = 'y' // page: blocks still hold the values of its deleted rows
)

// ID names a table, engine, job or other object. 0 is the store itself.
type ID = uint32

const ownerKeyLength = 5

func ownerKey(prefix byte, owner ID) []byte {
	return binary.BigEndian.AppendUint32(append(make([]byte, 0, 24), prefix), owner)
}

func numberKey(prefix byte, owner ID, n uint64) []byte {
	return binary.BigEndian.AppendUint64(ownerKey(prefix, owner), n)
}

func pieceKey(owner ID, blob uint64, piece int) []byte {
	return binary.BigEndian.AppendUint32(numberKey(blobPrefix, owner, blob), uint32(piece))
}

func ownerOf(key []byte) ID { return binary.BigEndian.Uint32(key[1:]) }

func numberOf(key []byte) uint64 { return binary.BigEndian.Uint64(key[ownerKeyLength:]) }

// span is the keys from start up to, but not including, end.
type span struct{ start, end []byte }

func ownerSpan(prefix byte, owner ID) span {
	return span{ownerKey(prefix, owner), ownerKey(prefix, owner+1)}
}

func prefixSpan(prefix byte) span {
	return span{ownerKey(prefix, 0), ownerKey(prefix, math.MaxUint32)}
}
