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
	"maps"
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
	// C has no lock for it, so a reading counts only if a second one agrees.
	host := readEnvironment()
	if host == nil || !maps.Equal(host, readEnvironment()) {
		return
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

func readEnvironment() map[string]string {
	entry := C.environment()
	if entry == nil {
		return nil
	}
	variables := map[string]string{}
	for text := *entry; text != nil; text = *entry {
		name, value, _ := strings.Cut(C.GoString(text), "=")
		variables[name] = value
		entry = (**C.char)(unsafe.Add(unsafe.Pointer(entry), unsafe.Sizeof(entry)))
	}
	return variables
}
