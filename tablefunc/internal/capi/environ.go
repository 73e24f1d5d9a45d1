package capi

/*
#if defined(__APPLE__)
#include <crt_externs.h>
static char **environment(void) { return *_NSGetEnviron(); }
#elif defined(_WIN32)
static char **environment(void) { return 0; } // Go asks Windows each time
#else
extern char **environ;
static char **environment(void) { return environ; }
#endif
*/
import "C"

import (
	"os"
	"strings"
	"sync"
	"unsafe"
)

var following sync.Mutex

// FollowEnvironment makes Go's environment that of the host. Go keeps a copy from the
// start of the process, and so would miss a password that Python has put in os.environ.
func FollowEnvironment() {
	following.Lock()
	defer following.Unlock()
	entry := C.environment()
	if entry == nil {
		return
	}
	host := map[string]string{}
	for ; *entry != nil; entry = (**C.char)(unsafe.Add(unsafe.Pointer(entry), unsafe.Sizeof(entry))) {
		name, value, _ := strings.Cut(C.GoString(*entry), "=")
		host[name] = value
	}
	// Go passes each change on to the host, so only real ones are made. They fail only
	// for a name that nobody could look up.
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if _, ok := host[name]; !ok {
			_ = os.Unsetenv(name)
		}
	}
	for name, value := range host {
		if old, ok := os.LookupEnv(name); !ok || old != value {
			_ = os.Setenv(name, value)
		}
	}
}
