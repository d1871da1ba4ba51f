package symbols

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"tutti/internal/debug/frames"
	"tutti/test/testenv"
)

// source prints its own frames, as a library's handler would.
const source = `#include <execinfo.h>
namespace grid {
struct Halo { __attribute__((noinline)) int update(); };
int Halo::update() {
	void *frames[8];
	backtrace_symbols_fd(frames, backtrace(frames, 8), 1);
	return 0;
}
}
static inline __attribute__((always_inline)) int step() {
	volatile int status = grid::Halo().update();
	return status;
}
int main() {
	return step();
}
`

func TestFramesAreResolvedHoweverAProgramWasBuilt(t *testing.T) {
	const lines = "grid::Halo::update at s.cc:6, step at s.cc:11, main at s.cc:15"
	for build, want := range map[string]string{
		"-g":                             lines,
		"-g -O2 -ffunction-sections -gz": lines,
		"-gdwarf-4 -no-pie":              lines,
		"-g -rdynamic":                   lines,
		"-g && objcopy --only-keep-debug app app.dbg && objcopy -g --add-gnu-debuglink=app.dbg app": lines,
		"-O2": "grid::Halo::update, main",
	} {
		dir := t.TempDir()
		err := os.WriteFile(dir+"/s.cc", []byte(source), 0o600)
		if err != nil {
			t.Fatal(err)
		}
		script := exec.Command("sh", "-c", fmt.Sprintf("%s s.cc -o app %s && %s/app", testenv.Tool(t, "g++"), build, dir))
		script.Dir = dir
		printed, err := script.CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %s", err, printed)
		}

		var scanner frames.Scanner
		scanner.Scan(printed)
		var got []string
		Stacks([][]frames.Raw{scanner.Trace()}, func(resolved [][]frames.Frame) { got = frames.OfCrash(resolved[0]).Frames })
		if strings.Join(got, ", ") != want {
			t.Errorf("%s: got %q", build, got)
		}
	}
}

func TestWhatIsNoObjectKeepsItsPrintedName(t *testing.T) {
	var answers strings.Builder
	err := Serve(strings.NewReader(`[[{"Object":"/dev/null","Symbol":"_ZN1a1bEv"}]]`), &answers)
	if err != nil || strings.Count(answers.String(), `"Function":"a::b"`) != 2 {
		t.Errorf("got %s, %v", &answers, err)
	}
}

func TestALambdaIsNamedWithoutItsFunctionsParameters(t *testing.T) {
	const symbol, want = "_ZZN1a4initERKSt6vectorIiSaIiEEdENKUlvE_clEv", "a::init()::{lambda()#1}::operator()"
	if got := readable(symbol); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
