package pmix

import (
	"errors"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ebitengine/purego"

	"tutti/test/testenv"
)

// cEncodings is the part of a libpmix that an encoding touches. Its macros make it differ from every release.
const cEncodings = `
#include <string.h>

#ifndef STORAGE
#define STORAGE
#endif
#ifndef NAME
#define NAME "v3"
#endif

typedef long function(long, long, long, long, long, long);

typedef struct {
    const char *version;
#ifdef LONGER
    function *added;
#endif
    function *init, *finalize, *pack, *unpack, *copy, *print, *copy_payload;
} module;

#define FUNCTION(name, result) long name(long a, long b, long c, long d, long e, long f) { return result; }
FUNCTION(pack_old, 3)
FUNCTION(pack_new, 4)
FUNCTION(unpack, a + b + c + d + e + f)
FUNCTION(other, 0)
FUNCTION(pmix_bfrops_base_copy_payload, 1)

#define MODULE(name, packer) {.version = name, .init = other, .finalize = other, .pack = packer, .unpack = unpack, \
    .copy = other, .print = other, .copy_payload = pmix_bfrops_base_copy_payload}
STORAGE module old = MODULE(NAME, pack_old), new = MODULE("v41", pack_new), old_at_first = MODULE(NAME, pack_old);

const module *pmix_bfrops_base_assign_module(const char *name) { return name ? &old : &new; }

int is_untouched(void) { return !memcmp(&old, &old_at_first, sizeof old); }

/* This unpacks an old rank's message, and gives the encoding of the reply. */
int reply_to_old(void) { return old.unpack(1, 2, 3, 4, 5, 6) == 21 ? new.pack(0, 0, 0, 0, 0, 0) : -1; }
`

func TestOnlyAnEncodingThatIsAsDeclaredIsChanged(t *testing.T) {
	for name, c := range map[string]struct {
		flag    string
		major   int
		changes bool
	}{
		"as declared":            {"-DPLAIN", 6, true},
		"with another member":    {"-DLONGER", 6, false},
		"in read-only memory":    {"-DSTORAGE=const", 6, false},
		"with a number for name": {"-DNAME=(char*)3", 6, false},
		"of a later release":     {"-DPLAIN", 7, false},
	} {
		t.Run(name, func(t *testing.T) {
			l := &Library{handle: loadC(t, cEncodings, c.flag), Version: Version{Major: c.major}}
			var isUntouched, replyToOld func() int32
			err := errors.Join(
				bind(purego.RTLD_DEFAULT, "calloc", &l.calloc),
				bind(purego.RTLD_DEFAULT, "free", &l.free),
				bind(l.handle, "is_untouched", &isUntouched),
				bind(l.handle, "reply_to_old", &replyToOld),
			)
			if err != nil {
				t.Fatal(err)
			}

			new(encoding).watch(l)
			changed := isUntouched() == 0
			if changed != c.changes {
				t.Fatalf("changed is %v", changed)
			}

			got, want := replyToOld(), map[bool]int32{true: 3, false: 4}[c.changes]
			if got != want {
				t.Errorf("the reply has encoding %d, want %d", got, want)
			}
		})
	}
}

func loadC(t *testing.T, source, flag string) uintptr {
	t.Helper()
	path := filepath.Join(t.TempDir(), "library.so")
	compile := exec.Command(testenv.Tool(t, "gcc"), "-xc", "-", "-shared", "-fPIC", "-Wl,-z,relro", flag, "-o", path)
	compile.Stdin = strings.NewReader(source)
	out, err := compile.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}

	handle, err := purego.Dlopen(path, purego.RTLD_NOW|purego.RTLD_LOCAL)
	if err != nil {
		t.Fatal(err)
	}
	return handle
}
