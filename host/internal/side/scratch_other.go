//go:build !unix

package side

import "os"

func tryLock(*os.File) bool { return false }
