//go:build !unix

package editor

func (e *editor) bindSuspend() {}
