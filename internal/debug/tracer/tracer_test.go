package tracer

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"tutti/internal/debug/diagnosis"
	"tutti/internal/sys/reexec"
	"tutti/test/testenv"
)

func init() { runtime.LockOSThread() }

// TestMain plays the roles, as tutti does.
func TestMain(m *testing.M) {
	switch append(os.Args, "")[1] {
	case reexec.Gate:
		fmt.Println(Gate(os.Args[2:]))
		os.Exit(126)
	case reexec.Tracer:
		_ = Trace(os.Args[2:])
	case reexec.Look:
		fmt.Fprint(os.Stderr, Look(os.Args[2:], os.Stdout))
	case stopperRole:
		stopInCalls(os.Args[2])
	case dyingReader:
		dieHoldingASignal(os.Args[2])
	default:
		m.Run()
	}
}

func command(path string, argv []string) *exec.Cmd { return &exec.Cmd{Path: path, Args: argv} }

func compiled(t *testing.T, name string, flags ...string) string {
	t.Helper()
	program := t.TempDir() + "/" + name
	args := append([]string{"-g", "-pthread", "../../../test/programs/" + name + ".c", "-o", program}, flags...)
	compiler := exec.Command(testenv.Tool(t, "gcc"), args...)
	printed, err := compiler.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, printed)
	}
	return program
}

// framesIn gives the frames of a record, once its tracer can no longer change it.
func framesIn(record string) string {
	for {
		_, err := syscall.Wait4(-1, nil, 0, nil) // a tracer is a child of its rank's parent
		if errors.Is(err, syscall.ECHILD) {
			return strings.Join(cmp.Or(Recorded(record), new(diagnosis.Crash)).Frames, ", ")
		}
	}
}

func TestThreadsThatCrashTogetherLeaveOneWholeRecord(t *testing.T) {
	program := compiled(t, "together")
	for range 20 {
		record := t.TempDir() + "/record"
		_ = command(Watched(program, []string{"together"}, record)).Run()

		const want = "work at together.c:9"
		if got := framesIn(record); got != want {
			t.Fatalf("got the frames %q, want %q", got, want)
		}
	}
}

func TestAnIgnoredSignalIsNoCrash(t *testing.T) {
	record, script := t.TempDir()+"/record", "trap '' ABRT; kill -ABRT $$; exec "+compiled(t, "crash")+" fault"
	_ = command(Watched("/bin/sh", []string{"sh", "-c", script}, record)).Run()
	if got := framesIn(record); !strings.HasPrefix(got, "update_halo") {
		t.Errorf("got the frames %q, want those of the fault that followed", got)
	}
}

func TestRanksThatCrashAlikeReadTheDebugInformationOnce(t *testing.T) {
	program, folder := compiled(t, "crash"), t.TempDir()
	const separate = `objcopy --only-keep-debug $0 $0.debug && objcopy -g --add-gnu-debuglink=$0.debug $0`
	err := exec.Command("sh", "-c", separate, program).Run()
	if err != nil {
		t.Fatal(err)
	}
	watcher, _ := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	defer unix.Close(watcher)
	_, err = unix.InotifyAddWatch(watcher, program+".debug", unix.IN_OPEN|unix.IN_CLOSE) // like events would merge
	if err != nil {
		t.Fatal(err)
	}

	const size = 4
	var ranks sync.WaitGroup
	for rank := range size {
		ranks.Go(func() { _ = command(Watched(program, []string{"crash"}, fmt.Sprint(folder, "/", rank))).Run() })
	}
	ranks.Wait()

	for rank := range size {
		if got := framesIn(fmt.Sprint(folder, "/", rank)); !strings.HasPrefix(got, "update_halo at crash.c:20") {
			t.Errorf("rank %d: got the frames %q, want them with their lines", rank, got)
		}
	}
	length, _ := unix.Read(watcher, make([]byte, 4096))
	if events := length / unix.SizeofInotifyEvent; events != 2 {
		t.Errorf("got %d events on the debug information, want one open and one close", events)
	}
}

func TestACrashIsRecordedAndItsStatusKept(t *testing.T) {
	program, record := compiled(t, "crash"), t.TempDir()+"/record"

	const fault = "update_halo at crash.c:20"
	for how, want := range map[string]string{
		"fault":    "segmentation fault: " + fault + ", main at crash.c:41",
		"abort":    "aborted: abort, update_halo at crash.c:17, main at crash.c:41",
		"thread":   "segmentation fault: " + fault + ", in_thread at crash.c:24",
		"handler":  "segmentation fault: raise, again at crash.c:28, " + fault,
		"overflow": "update_halo at crash.c:19",
		"child":    "exit status 7: " + fault,
		"survive":  "exit status 3.",
	} {
		fate := command(Watched(program, []string{"crash", how}, record)).Run()
		got := strings.TrimSuffix(fate.Error(), " (core dumped)") + "."
		if crash := Recorded(record); crash != nil {
			got = got[:len(got)-1] + ": " + strings.Join(crash.Frames, ", ")
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %q", how, got)
		}
	}
}

func TestAHeldProcessIsAlreadyItsProgram(t *testing.T) {
	rank := command(Held("/bin/sh", []string{"sh", "-c", "exit 5"}))
	err := rank.Start()
	if err != nil {
		t.Fatal(err)
	}
	var status syscall.WaitStatus
	_, _ = syscall.Wait4(rank.Process.Pid, &status, syscall.WUNTRACED, nil)
	line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", rank.Process.Pid))

	_ = rank.Process.Signal(syscall.SIGCONT)
	err = rank.Wait()
	if !status.Stopped() || !strings.HasPrefix(string(line), "sh\x00") || rank.ProcessState.ExitCode() != 5 {
		t.Errorf("got %v, %q and %v", status, line, err)
	}
}
