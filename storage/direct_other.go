//go:build !linux

package storage

import "errors"

// directFile exists only on Linux.
type directFile struct{}

func openDirect(string, []byte) (*directFile, error) { return nil, errors.ErrUnsupported }

func (*directFile) start([]byte, int64) error { return errors.ErrUnsupported }
func (*directFile) wait() error               { return errors.ErrUnsupported }
func (*directFile) close() error              { return nil }
