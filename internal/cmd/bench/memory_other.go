//go:build !linux

package main

import "os"

// peakMemory is measured on Linux only.
func peakMemory(*os.ProcessState) int64 { return 0 }

func uncache(string) error { return nil }
