package main

import (
	"errors"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

func peakMemory(state *os.ProcessState) int64 { return state.SysUsage().(*syscall.Rusage).Maxrss << 10 }

// uncache drops a program from the page cache. One that has just been linked lies there in large
// pieces, which are mapped whole and add up to 20 MiB to its resident size.
func uncache(program string) error {
	file, err := os.Open(program)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED), file.Close())
}
