package frames

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

const (
	fromOpenMPI = `[vm:28216] Failing at address: (nil)
[vm:28216] [ 0] /lib/libc.so.6(+0x3c050)[0x7f9485d6a050]
[vm:28216] [ 1] ./my app(+0x11c5)[0x55c4db9981c5]
another thread's line
[vm:28216] [ 2] ./fixed[0x401136]
[vm:28216] [ 3] /lib/libc.so.6(__libc_start_main+0x85)[0x7f9485d55305]
[vm:28216] *** End of error message ***
`
	fromUCX = `==== backtrace (tid:  28801) ====
 0  /lib/libucs.so.0(ucs_handle_error+0x2dc) [0x7f1fcbe32e9c]
 1  /lib/libc.so.6(+0x3c050) [0x7f1fc945a050]
 2  ./fixed() [0x401136]
`
)

func scan(pieces ...string) []Raw {
	var s Scanner
	for _, piece := range pieces {
		s.Scan([]byte(piece))
	}
	return s.Trace()
}

func TestTheLastBacktraceIsRead(t *testing.T) {
	for text, want := range map[string][]Raw{
		"step [0x10] of 3\n": nil,
		fromUCX + fromOpenMPI: {
			{Object: "/lib/libc.so.6", Address: 0x3c050}, {Object: "./my app", Address: 0x11c5, Exact: true},
			{Object: "./fixed", Address: 0x401136}, {Object: "/lib/libc.so.6", Symbol: "__libc_start_main", Address: 0x85},
		},
		fromUCX: {
			{Object: "/lib/libucs.so.0", Symbol: "ucs_handle_error", Address: 0x2dc},
			{Object: "/lib/libc.so.6", Address: 0x3c050}, {Object: "./fixed", Address: 0x401136, Exact: true},
		},
		"a(+0x1)[0x9]\n\nb(f+0)[0x9]\r\n": {{Object: "b", Symbol: "f"}},
		"the buffer is at [0x7f10]\n":     nil,
	} {
		if got := scan(text); !slices.Equal(got, want) {
			t.Errorf("%q: got %+v", text, got)
		}
	}
}

func cutAnywhere(t *rapid.T) {
	piece := rapid.OneOf(rapid.SampledFrom([]string{fromOpenMPI, fromUCX, "\n", "[0x", "]\n"}), rapid.String())
	text := strings.Join(rapid.SliceOf(piece).Draw(t, "pieces"), "")
	at := rapid.IntRange(0, len(text)).Draw(t, "at")
	if whole, cut := scan(text), scan(text[:at], text[at:]); !slices.Equal(whole, cut) {
		t.Fatalf("%+v, and when cut %+v", whole, cut)
	}
}

func TestAStreamMayBeCutAnywhere(t *testing.T) { rapid.Check(t, cutAnywhere) }

func FuzzScanner(f *testing.F) { f.Fuzz(rapid.MakeFuzz(cutAnywhere)) }

// stack reads words such as libc.so:read, or for the program's own frames just a name. A ! marks an exact one.
func stack(words string) (all []Frame) {
	for word := range strings.FieldsSeq(words) {
		word, exact := strings.CutSuffix(word, "!")
		object, function, foreign := strings.Cut(word, ":")
		if !foreign {
			object, function = "app", word
		}
		all = append(all, Frame{Raw: Raw{Object: object, Exact: exact}, Function: function})
	}
	return all
}

func TestFold(t *testing.T) {
	for words, want := range map[string]string{
		"libc.so:poll libmpi.so: libmpi.so:PMPI_Barrier libmpifort.so:pmpi_barrier_ main libc.so:x": "MPI_Barrier main",
		"libc.so:__GI___libc_read app: _own main":                                                   "read _own main",
		"libc.so:usleep libmpi.so:ompi_mpi_finalize main":                                           "MPI_Finalize main",
		"a a a b c d e f g h i main":                                                                "a b c d e f g h ...",
	} {
		if got := strings.Join(Fold(stack(words)), " "); got != want {
			t.Errorf("%s: got %q", words, got)
		}
	}
}

func TestACrashShowsTheProgramsOwnFrames(t *testing.T) {
	for words, want := range map[string]string{
		"libucs.so:handle libc.so:__restore_rt halo! app: main _start":   "halo app+0x0 main",
		"libc.so: libc.so:raise! libc.so:abort check libsolver.so:solve": "abort check solve",
		"libmpi.so:handler libc.so: libc.so:strlen! libpython3.so:eval":  "strlen eval",
	} {
		if got := strings.Join(OfCrash(stack(words)).Frames, " "); got != want {
			t.Errorf("%s: got %q", words, got)
		}
	}

	own := stack("halo! main")
	own[0].File, own[0].Line = "/src/solver.c", 212
	if crash := OfCrash(own); crash.Frames[0] != "halo at solver.c:212" || crash.NoLines || !OfCrash(own[1:]).NoLines {
		t.Errorf("got %+v", crash)
	}
}

func TestALongNameLosesItsMiddle(t *testing.T) {
	frame := Frame{Function: strings.Repeat("ä", 200) + strings.Repeat("z", 200), File: "a.c", Line: 3}
	want := strings.Repeat("ä", 55) + "..." + strings.Repeat("z", 55) + " at a.c:3"
	if got := frame.String(); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
