//go:build !linux

package tools

import "os/exec"

func dieWithParent(*exec.Cmd) {}

// RunAs changes the user on Linux only, where tests often run as root.
func RunAs(*exec.Cmd, uint32) {}
