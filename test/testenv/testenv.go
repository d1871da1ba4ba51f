// Package testenv finds what tests need from outside the project.
package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// Need skips a test that lacks something, and notes that for `make test` to report. In CI the test fails.
func Need(t testing.TB, present bool, what string) {
	t.Helper()
	if present {
		return
	}
	if os.Getenv("CI") != "" {
		t.Fatalf("this test needs %s", what)
	}
	if list, err := os.OpenFile(os.Getenv("TEST_SKIPPED"), os.O_APPEND|os.O_WRONLY, 0); err == nil {
		_, _ = fmt.Fprintln(list, what)
		_ = list.Close()
	}
	t.Skipf("needs %s", what)
}

// Tool returns the path of a command.
func Tool(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		path, err = exec.LookPath("/usr/sbin/" + name)
	}
	Need(t, err == nil, name)
	return path
}

// Conda returns the prefix of an environment that scripts/install-test-deps makes.
func Conda(t testing.TB, name string) string {
	t.Helper()
	return cached(t, name, "conda-forge")
}

// Torch returns the path of a command of PyTorch's environment: "python", or the real "torchrun".
func Torch(t testing.TB, command string) string {
	t.Helper()
	return filepath.Join(Conda(t, "torch"), "bin", command)
}

// Unpacked returns the folder in which scripts/install-test-deps has unpacked some Debian packages.
func Unpacked(t testing.TB, name string) string {
	t.Helper()
	return cached(t, name, "Debian")
}

func cached(t testing.TB, name, source string) string {
	t.Helper()
	cache, _ := os.UserCacheDir()
	prefix := filepath.Join(cache, "tutti-test", name)
	_, err := os.Stat(filepath.Join(prefix, ".installed"))
	Need(t, err == nil, name+" from "+source)
	return prefix
}

// CheckC compiles C expressions against real headers, and fails unless each has the value given.
func CheckC(t *testing.T, headers, flags []string, want map[string]int64) {
	t.Helper()
	var source strings.Builder
	for _, header := range append(headers, "stddef.h", "stdio.h", "string.h") {
		fmt.Fprintf(&source, "#include <%s>\n", header)
	}
	source.WriteString("int main(void) {\n")
	for expression := range want {
		fmt.Fprintf(&source, "printf(\"%%lld %%s\\n\", (long long)(%s), %q);\n", expression, expression)
	}
	program := filepath.Join(t.TempDir(), "check")
	compile := exec.Command(Tool(t, "gcc"), append([]string{"-x", "c", "-", "-o", program}, flags...)...)
	compile.Stdin = strings.NewReader(source.String() + "}\n")
	if out, err := compile.CombinedOutput(); err != nil {
		Need(t, !strings.Contains(string(out), "No such file"), headers[0])
		t.Fatalf("gcc: %v\n%s", err, out)
	}
	out, err := exec.Command(program).Output()
	if err != nil || strings.Count(string(out), "\n") != len(want) {
		t.Fatalf("%v\n%s", err, out)
	}
	for line := range strings.Lines(string(out)) {
		value, expression, _ := strings.Cut(strings.TrimSpace(line), " ")
		if got, _ := strconv.ParseInt(value, 10, 64); got != want[expression] {
			t.Errorf("%s is %d in C and %d in Go", expression, got, want[expression])
		}
	}
}
