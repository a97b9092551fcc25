package cluster

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"os"
)

// The layout of a bbolt file, whose numbers are in the machine's byte order.
const (
	pageHeader   = 16 // id 8, flags 2, count 2, overflow 4
	elementSize  = 16 // of a branch: offset 4, key 4, page 8; of a leaf: flags 4, offset 4, key 4, value 4
	bucketHeader = 16 // root 8, sequence 8
	branchFlag   = 1
	leafFlag     = 2
)

var native = binary.NativeEndian

// pages checks the tree of a bbolt file, which bbolt takes on trust: given a bad
// one it loops, faults on a goroutine of its own or, if the newer of the two
// meta pages is bad, quietly goes back one transaction.
type pages struct {
	file *os.File
	size uint64
	// reached has an element for each page below the high-water mark.
	reached []bool
}

// checkPages returns an error that is errDamaged if bbolt must not open the file.
func checkPages(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	p := pages{file: file}
	var root, end, newest uint64
	for id := range uint64(2) {
		page, err := p.read(id, pageHeader+64)
		if err != nil {
			return err
		}
		meta, sum := page[pageHeader:], fnv.New64a()
		sum.Write(meta[:56])
		if sum.Sum64() != native.Uint64(meta[56:]) {
			return badPage(id)
		}
		p.size = uint64(native.Uint32(meta[8:]))
		if transaction := native.Uint64(meta[48:]); transaction >= newest {
			root, end, newest = native.Uint64(meta[16:]), native.Uint64(meta[40:]), transaction
		}
	}
	if end*p.size > uint64(info.Size()) {
		return damage("the file is cut short")
	}
	p.reached = make([]bool, end)
	return p.check(root, nil, nil, true)
}

func badPage(id uint64) error { return damage(fmt.Sprintf("page %d is invalid", id)) }

func (p *pages) read(id, length uint64) ([]byte, error) {
	page := make([]byte, length)
	_, err := p.file.ReadAt(page, int64(id*p.size))
	if errors.Is(err, io.EOF) {
		return nil, damage("the file is cut short")
	}
	return page, err
}

// check walks the tree under a page, whose keys must be from low up to, but not
// including, high. The values of the top tree, and no others, are buckets.
func (p *pages) check(id uint64, low, high []byte, top bool) error {
	if id < 2 || id >= uint64(len(p.reached)) {
		return badPage(id)
	}
	page, err := p.read(id, pageHeader)
	if err != nil {
		return err
	}
	span := 1 + uint64(native.Uint32(page[12:]))
	if native.Uint64(page) != id || id+span > uint64(len(p.reached)) {
		return badPage(id)
	}
	for i := range span {
		if p.reached[id+i] {
			return badPage(id)
		}
		p.reached[id+i] = true
	}
	if page, err = p.read(id, span*p.size); err != nil {
		return err
	}
	return p.checkElements(id, page, low, high, top)
}

func (p *pages) checkElements(id uint64, page, low, high []byte, top bool) error {
	list, leaf, ok := elements(page)
	if !ok {
		return badPage(id)
	}
	for i, e := range list {
		next := high
		if i+1 < len(list) {
			next = list[i+1].key
		}
		var err error
		switch {
		case bytes.Compare(e.key, low) < 0, next != nil && bytes.Compare(e.key, next) >= 0:
			err = badPage(id)
		case !leaf:
			err = p.check(e.child, e.key, next, top)
		case e.bucket != top, e.bucket && len(e.value) < bucketHeader:
			err = badPage(id)
		case e.bucket && native.Uint64(e.value) == 0: // a small bucket's page is in its value
			err = p.checkElements(id, e.value[bucketHeader:], nil, nil, false)
		case e.bucket:
			err = p.check(native.Uint64(e.value), nil, nil, false)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// element has a child if it is of a branch, and else a value.
type element struct {
	key, value []byte
	child      uint64
	bucket     bool
}

// elements lists those of a page, if they all lie within it.
func elements(page []byte) (list []element, leaf, ok bool) {
	if len(page) < pageHeader {
		return nil, false, false
	}
	flags, count := native.Uint16(page[8:]), int(native.Uint16(page[10:]))
	leaf = flags == leafFlag
	if !leaf && (flags != branchFlag || count == 0) || pageHeader+count*elementSize > len(page) {
		return nil, false, false
	}
	for i := range count {
		rest := page[pageHeader+i*elementSize:]
		word := func(n int) uint64 { return uint64(native.Uint32(rest[4*n:])) }
		e := element{child: native.Uint64(rest[8:])}
		offset, keySize, valueSize := word(0), word(1), uint64(0)
		if leaf {
			e.bucket, offset, keySize, valueSize = word(0)&1 != 0, word(1), word(2), word(3)
		}
		if keySize == 0 || offset+keySize+valueSize > uint64(len(rest)) {
			return nil, false, false
		}
		e.key, e.value = rest[offset:][:keySize], rest[offset+keySize:][:valueSize]
		list = append(list, e)
	}
	return list, leaf, true
}
