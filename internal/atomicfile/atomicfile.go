// Package atomicfile replaces a file so that a crash or a full disk leaves either
// the old contents or the new, never a mixture.
package atomicfile

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"time"
)

// Write puts data at path, readable by its owner only, and makes the folder if
// it is missing. If path is a symbolic link, the file it names is replaced.
func Write(path string, data []byte) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	f, err := os.CreateTemp(dir, "."+filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	if err = errors.Join(err, f.Sync(), f.Close()); err == nil {
		err = rename(f.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(f.Name()))
	}
	return nil
}

// holdTime is longer than a virus scanner or an indexer keeps a small file open.
const holdTime = 2 * time.Second

// rename waits out whoever has either file open, which on Windows bars a rename.
func rename(from, to string) error {
	const sharingViolation = syscall.Errno(32)
	for start := time.Now(); ; time.Sleep(holdTime / 100) {
		err := os.Rename(from, to)
		held := runtime.GOOS == "windows" && (errors.Is(err, os.ErrPermission) || errors.Is(err, sharingViolation))
		if !held || time.Since(start) > holdTime {
			return err
		}
	}
}
