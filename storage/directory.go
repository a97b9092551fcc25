package storage

import (
	"errors"
	"fmt"
	"io"
	iofs "io/fs"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"tocsin/storage/sqlerr"
)

// FormatVersion numbers the layout of a data directory and all that is in it.
const FormatVersion = 2

// A data directory holds a file that names its format, and the store.
const (
	formatName = "FORMAT"
	formatLine = "tocsin data format %d\n"
	storeName  = "store"
)

func prepareDirectory(fs vfs.FS, dir string) error {
	file, err := fs.Open(fs.PathJoin(dir, formatName))
	if errors.Is(err, iofs.ErrNotExist) {
		err = createDirectory(fs, dir)
	} else if err == nil {
		_, err = readFormat(file, dir)
	}
	if err != nil {
		return err
	}
	return MakeDirectory(fs, fs.PathJoin(dir, storeName))
}

// readFormat reads and closes the format file, and refuses a newer format.
func readFormat(file io.ReadCloser, dir string) (version int, err error) {
	defer file.Close()
	if _, err := fmt.Fscanf(file, formatLine, &version); err != nil {
		return 0, sqlerr.New(sqlerr.DataCorrupted, "cannot read the file %s in %q: %v", formatName, dir, err).
			WithHint("Check that --data names a tocsin data directory.")
	}
	if version > FormatVersion {
		return 0, sqlerr.New(sqlerr.FeatureNotSupported, "data directory %q has format %d, and this tocsin reads formats up to %d",
			dir, version, FormatVersion).WithHint("Run the newer tocsin that wrote it.")
	}
	return version, nil
}

// upgradeFormat marks an older directory as of this format, before anything is written
// that an older program would misread. What it holds is read as it is. The caller has its lock.
func upgradeFormat(fs vfs.FS, dir string) error {
	file, err := fs.Open(fs.PathJoin(dir, formatName))
	if err != nil {
		return err
	}
	version, err := readFormat(file, dir)
	if err != nil || version == FormatVersion {
		return err
	}
	return writeFormat(fs, dir)
}

func createDirectory(fs vfs.FS, dir string) error {
	if _, err := fs.Stat(fs.PathJoin(dir, storeName)); err == nil {
		return sqlerr.New(sqlerr.DataCorrupted, "data directory %q has no file %s", dir, formatName).
			WithHint("It may be a backup that did not finish.")
	}
	if err := MakeDirectory(fs, dir); err != nil {
		return err
	}
	return writeFormat(fs, dir)
}

func writeFormat(fs vfs.FS, dir string) error {
	path := fs.PathJoin(dir, formatName)
	err := WriteFile(fs, path+".tmp", func(w io.Writer) error {
		_, err := fmt.Fprintf(w, formatLine, FormatVersion)
		return err
	})
	if err != nil {
		return err
	}
	return Rename(fs, path+".tmp", path)
}

// Backup writes a consistent copy of the store to dir, which must be missing
// or empty. The format file comes last, so an unfinished copy is never opened.
func (s *Store) Backup(dir string) error {
	if names, _ := s.fs.List(dir); len(names) > 0 {
		return sqlerr.New(sqlerr.DuplicateFile, "directory %q is not empty", dir).WithHint("Back up to a new directory.")
	}
	err := s.health.watch(func() error {
		if err := MakeDirectory(s.fs, dir); err != nil {
			return err
		}
		if err := s.db.Checkpoint(s.fs.PathJoin(dir, storeName), pebble.WithFlushedWAL()); err != nil {
			return err
		}
		return writeFormat(s.fs, dir)
	})
	if err != nil {
		return sqlerr.New(sqlerr.IOError, "could not back up to %q: %v", dir, err).
			WithHint("The directory is on the server's machine, and the server must be able to write to it.")
	}
	return nil
}
