//go:build unix

package side

import (
	"os"
	"syscall"
)

// tryLock takes a lock that ends when the file is closed, or its process killed.
func tryLock(f *os.File) bool {
	return syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil
}
