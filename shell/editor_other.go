//go:build !unix

package shell

func (e *editor) bindSuspend() {}
