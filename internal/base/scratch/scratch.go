// Package scratch makes the files that take what would not fit in memory.
package scratch

import (
	"errors"
	"os"

	"github.com/rollupd/rollupd/internal/base/fault"
)

// Dir is a folder on a disk, which the system's folder for temporary files often is not.
type Dir string

// File is gone once it is closed, or its process has ended.
type File struct {
	*os.File
	unlinked bool
}

// Create returns an empty file.
func (d Dir) Create() (*File, error) {
	file, err := os.CreateTemp(string(d), "scratch-")
	if err != nil {
		return nil, noRoom(err)
	}
	// Windows cannot remove a file that is open.
	return &File{File: file, unlinked: os.Remove(file.Name()) == nil}, nil
}

func (f *File) Write(p []byte) (int, error) {
	n, err := f.File.Write(p)
	if err != nil {
		return n, noRoom(err)
	}
	return n, nil
}

// Close removes the file.
func (f *File) Close() error {
	if f.unlinked {
		return f.File.Close()
	}
	return errors.Join(f.File.Close(), os.Remove(f.Name()))
}

func noRoom(err error) error {
	return fault.New(fault.Unavailable, "this needs room in the node's data folder; check the disk and its free space: %w", err)
}
