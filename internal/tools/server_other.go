//go:build !linux

package tools

import "os/exec"

func dieWithParent(*exec.Cmd) {}
