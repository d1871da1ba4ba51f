package bootstrap

import (
	"bufio"
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"tutti/internal/job"
	"tutti/internal/sys/reexec"
)

// standIn plays tutti. Its ID is its hash, as for any file that has no note from the linker.
const standIn = `#!/bin/sh
[ "$1" = --internal-build ] && { sha256sum <"$0" | cut -c-64; exit; }
echo "@@tutti@@ - agent"
printf '%s\n' "$0" "$LD_LIBRARY_PATH" "$@"
`

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// node is a home and a TMPDIR, with the scripts for a stand-in that is installed in a folder.
type node struct {
	Scripts
	home, temp string
}

func newNode(t *testing.T, folder string) node {
	root, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	n := node{home: root + "/my home", temp: root + "/temp"}
	path := filepath.Join(root, folder, "tutti")
	for _, dir := range []string{n.home, n.temp, filepath.Dir(path)} {
		must(t, os.Mkdir(dir, 0o700))
	}
	must(t, os.WriteFile(path, []byte(standIn), 0o700))

	n.Binary, n.Options = reexec.At(path), reexec.Options{Link: reexec.LinkStdio}
	return n
}

// lacking makes it a node that has nothing at the parent's path.
func (n node) lacking() node {
	n.Binary.Path += ".elsewhere"
	return n
}

func (n node) cached() string { return n.home + "/.cache/tutti/" + n.Binary.ID() }

// converse returns the words of the node's reports, and the text of an error or what the stand-in printed.
func (n node) converse(t *testing.T) (words, last string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	login := exec.CommandContext(ctx, "/bin/sh", "-c", "exec "+ReadAndRun)
	login.Dir, login.Env = n.home, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + n.home, "TMPDIR=" + n.temp}
	stdin, err := login.StdinPipe()
	must(t, err)
	stdout, err := login.StdoutPipe()
	must(t, err)
	must(t, login.Start())
	defer func() { _ = login.Wait() }()
	defer stdin.Close()

	reader := bufio.NewReader(stdout)
	for {
		r, err := Next(reader)
		must(t, err)
		words = strings.TrimSpace(words + " " + r.Word)
		switch r.Word {
		case SaysError:
			return words, r.Text
		case SaysAgent:
			printed, _ := io.ReadAll(reader)
			return words, string(printed)
		}
		must(t, n.Refusal("n1", r))
		must(t, n.Answer(stdin, r.Word))
	}
}

// expect fails unless a dialogue of some words ends with tutti running from a path.
func (n node) expect(t *testing.T, wantWords, wantPath string) {
	t.Helper()
	words, printed := n.converse(t)
	if words != wantWords || printed != wantPath+"\n\n--internal-keeper\nstdio\n" {
		t.Errorf("got %q and %q, want %q and %s", words, printed, wantWords, wantPath)
	}
}

func TestUsersTextStaysText(t *testing.T) {
	const text = "it's \"$HOME\" $(echo a) `echo b`; \\ * %s"
	n := newNode(t, text)
	n.LibraryPath, n.Options.Interfaces = text, text+"\nnext"

	words, printed := n.converse(t)
	want := n.Binary.Path + "\n" + text + "\n--internal-keeper\nstdio\niface=" + text + " next\n"
	if words != "shell agent" || printed != want {
		t.Errorf("got %q and %q, want %q", words, printed, want)
	}
}

func TestAPathWithANewlineIsLeftOut(t *testing.T) {
	n := newNode(t, "two\nlines")
	n.LibraryPath = "/two\nlines"
	n.expect(t, "shell missing send agent", n.cached())
}

func TestTheBinaryIsSentOnlyUntilAGoodCopyIsCached(t *testing.T) {
	n := newNode(t, "bin").lacking()
	n.expect(t, "shell missing send agent", n.cached())
	n.expect(t, "shell missing agent", n.cached())

	must(t, os.WriteFile(n.cached(), []byte(standIn+"# damaged\n"), 0o700))
	n.expect(t, "shell missing send agent", n.cached())

	kept, err := os.ReadDir(filepath.Dir(n.cached()))
	if err != nil || len(kept) != 1 {
		t.Errorf("the cache holds %v, %v", kept, err)
	}
}

func TestAnotherBuildAtTheSamePathIsNotRun(t *testing.T) {
	n := newNode(t, "bin").lacking()
	must(t, os.WriteFile(n.Binary.Path, []byte(standIn+"# older\n"), 0o700))
	n.expect(t, "shell missing send agent", n.cached())
}

func TestACopyThatAnyoneCanChangeIsNotRun(t *testing.T) {
	for _, open := range []string{"/tutti", ""} {
		n := newNode(t, "bin")
		must(t, os.Chmod(filepath.Dir(n.Binary.Path)+open, 0o777))
		n.expect(t, "shell missing send agent", n.cached())
	}
}

func TestWithoutAHomeTheCacheIsUnderTMPDIR(t *testing.T) {
	n := newNode(t, "bin").lacking()
	must(t, os.WriteFile(n.home+"/.cache", nil, 0o600))

	for _, want := range []string{"shell missing send agent", "shell missing agent"} {
		words, printed := n.converse(t)
		if words != want || !strings.HasPrefix(printed, n.temp+"/tutti-cache-") {
			t.Errorf("got %q and %q, want %q", words, printed, want)
		}
	}

	must(t, os.RemoveAll(n.temp))
	words, reason := n.converse(t)
	want := "there is no place for its binary: " + n.home + "/.cache/tutti cannot be written; " + n.temp
	if words != "shell missing error" || !strings.HasPrefix(reason, want) {
		t.Errorf("got %q and %q", words, reason)
	}
}

func TestARefusalSaysWhatToDo(t *testing.T) {
	scripts := Scripts{Binary: reexec.At("/opt/tutti")}
	for report, want := range map[Report]string{
		{Word: SaysMissing, Text: "Linux sparc64"}: "n1 is Linux sparc64, and this tutti is built for Linux on " +
			runtime.GOARCH + "|all nodes of a job need the same architecture; start tutti on one of them",
		{Word: SaysError, Text: "full"}:   "cannot start tutti on n1: full|install this tutti there as /opt/tutti",
		{Word: SaysFate, Text: "\x1b[2J"}: `cannot start tutti on n1: "\x1b[2J"`,
	} {
		failure := job.AsFailure(scripts.Refusal("n1", report))
		if failure == nil || strings.Join(failure.Lines(), "|") != want || failure.Host != "n1" {
			t.Errorf("%+v: got %#v", report, failure)
		}
	}
}

func TestANodeThatKnowsItsNameGivesItToItsKeeper(t *testing.T) {
	n := newNode(t, "bin")
	n.NodeVariable = "HOME" // Its value has a space.

	_, printed := n.converse(t)
	want := n.Binary.Path + "\n\n--internal-keeper\nstdio\nnode=" + n.home + "\n"
	if printed != want {
		t.Errorf("got %q, want %q", printed, want)
	}
}
