package output

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"tutti/internal/job"
	"tutti/internal/tree/link"
	"tutti/test/testenv"
)

func toFiles(stdout, stderr string) job.Output {
	return job.Output{Files: [job.Streams]string{job.Stdout: stdout, job.Stderr: stderr}}
}

// launch claims the files of some ranks, and has each write a line to stdout.
func launch(t *testing.T, to job.Output, size int, line string) (*Files, error) {
	t.Helper()
	files := NewFiles()
	t.Cleanup(files.Release)
	err := files.Claim(to, job.First, job.LayoutOf(make([]int, size)), []string{"n1"})
	for rank := 0; rank < size && err == nil; rank++ {
		err = files.Write(to, part(rank, line, false), "n1")
	}
	return files, err
}

func mustLaunch(t *testing.T, to job.Output, size int, line string) *Files {
	t.Helper()
	files, err := launch(t, to, size, line)
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func expectFile(t *testing.T, path, want string) {
	t.Helper()
	got, err := os.ReadFile(path)
	if string(got) != want {
		t.Errorf("%s: got %q (%v), want %q", path, got, err, want)
	}
}

func TestALiveLaunchKeepsAllItsFilesUntilItEnds(t *testing.T) {
	t.Chdir(t.TempDir())
	first := mustLaunch(t, toFiles("out.%r", ""), 2*maxOpenFiles, "first\n")
	err := first.Close() // as between two attempts
	if err != nil {
		t.Fatal(err)
	}
	mustLaunch(t, toFiles("earlier", ""), 1, "earlier\n").Release()

	for _, name := range []string{"out.0", "./out.1", fmt.Sprint("out.", 2*maxOpenFiles-1)} {
		_, err = launch(t, toFiles("/dev/null", name), 1, "second\n")
		if want := "another launch is writing " + name; fmt.Sprint(err) != want {
			t.Errorf("got %v, want %q", err, want)
		}
		expectFile(t, name, "first\n")
	}
	_, _ = launch(t, toFiles("earlier", "out.0"), 1, "second\n")
	expectFile(t, "earlier", "earlier\n")

	first.Release()
	mustLaunch(t, toFiles("out.%r", ""), 1, "second\n")
	expectFile(t, "out.0", "second\n")
}

func TestWhatIsNoClash(t *testing.T) {
	t.Chdir(t.TempDir())
	twoNames := toFiles("both", "./both")
	files := mustLaunch(t, twoNames, 1, "out\n")
	err := files.Write(twoNames, link.Chunk{Proc: job.Proc{Job: job.First}, Stream: job.Stderr, Data: []byte("err\n")}, "")
	if err != nil {
		t.Fatal(err)
	}
	expectFile(t, "both", "out\nerr\n")

	for range 2 {
		mustLaunch(t, toFiles("/dev/null", "pid.%P"), 1, "line\n")
	}
}

// Anyone who can read a file can lock it for reading, and must not be able to stop a launch by that.
func TestAReadersLockStopsNoLaunch(t *testing.T) {
	t.Chdir(t.TempDir())
	mustLaunch(t, toFiles("out", ""), 1, "first\n").Release()
	reader, err := os.Open("out")
	if err == nil {
		defer reader.Close()
		err = unix.FcntlFlock(reader.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_RDLCK})
	}
	if err != nil {
		t.Fatal(err)
	}

	mustLaunch(t, toFiles("out", ""), 1, "second\n")
	expectFile(t, "out", "second\n")
}

func TestAClaimDoesNotWaitForAPipesReader(t *testing.T) {
	path := t.TempDir() + "/pipe"
	files := NewFiles()
	err := syscall.Mkfifo(path, 0o600)
	if err == nil {
		err = files.Claim(toFiles(path, ""), job.First, job.LayoutOf([]int{0}), []string{"n1"})
	}
	if err != nil {
		t.Fatal(err)
	}

	go func() {
		_ = files.OpenPipes()
		_ = files.Close()
	}()
	expectFile(t, path, "")
}

func TestASpawnedJobTakesAFreeFolderToo(t *testing.T) {
	t.Chdir(t.TempDir())
	to := toFiles("out/%j/rank.%r", "")
	to.Folder = "out"
	first := mustLaunch(t, to, 1, "parent\n")
	mustLaunch(t, to, 1, "neighbour\n")

	child := part(0, "child\n", false)
	child.Proc.Job++
	err := first.Write(to, child, "n1")
	if err != nil {
		t.Fatal(err)
	}

	expectFile(t, "out/2/rank.0", "neighbour\n")
	expectFile(t, "out/3/rank.0", "child\n")
	if got, want := first.Folders(), strings.Fields("out/1 out/3"); !slices.Equal(got, want) {
		t.Errorf("got the folders %q, want %q", got, want)
	}
}

// The lines of a sweep may share one directory, so a cost for each earlier folder would add up to their square.
func TestTheNextFolderIsFoundWithoutTryingEachEarlierOne(t *testing.T) {
	parent, made := t.TempDir(), 0
	costAfter := func(taken int) int {
		for made < taken {
			made++
			_ = os.Mkdir(fmt.Sprint(parent, "/", made), 0o700)
		}
		return testenv.Allocated(func() {
			got, err := new(folders).numberOf(parent, job.First)
			if got != taken+1 {
				t.Errorf("got the folder %d and %v, want %d", got, err, taken+1)
			}
		})
	}

	few, many := costAfter(50), costAfter(2000)
	if many > 4*few {
		t.Errorf("40 times the folders take %d times the memory, want at most 4", many/few)
	}
}

func TestALaterLaunchOfAJobAppendsJustToTheFilesThatTheJobHasBegun(t *testing.T) {
	t.Chdir(t.TempDir())
	mustLaunch(t, toFiles("out.%r", ""), 2, "stale\n").Release()

	var history History
	for size := 1; size <= 2; size++ {
		files := ContinueFiles(&history)
		for rank := range size {
			err := files.Write(toFiles("out.%r", ""), part(rank, fmt.Sprintln("launch", size), false), "n1")
			if err != nil {
				t.Fatal(err)
			}
		}
		files.Release()
	}
	expectFile(t, "out.0", "launch 1\nlaunch 2\n")
	expectFile(t, "out.1", "launch 2\n")
}
