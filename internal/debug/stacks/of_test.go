package stacks

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"tutti/internal/debug/frames"
	"tutti/internal/debug/symbols"
	"tutti/internal/sys/proc"
	"tutti/internal/sys/reexec"
	"tutti/test/testenv"
)

// noProcess is above the kernel's limit on process ids.
const noProcess = 1<<22 + 1

// TestMain plays the resolver of symbols too, as tutti does.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == reexec.Symbols {
		_ = symbols.Serve(os.Stdin, os.Stdout)
		return
	}
	m.Run()
}

// toolsOf returns a reader that can find only some scripts.
func toolsOf(t *testing.T, scripts map[string]string) Reader {
	t.Helper()
	dir := t.TempDir()
	for name, script := range scripts {
		err := os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"+script+"\n"), 0o700)
		if err != nil {
			t.Fatal(err)
		}
	}
	return Reader{Processes: proc.Alone{}, Path: dir}
}

func TestAMissingStackIsExplained(t *testing.T) {
	const refuses = "echo 'Operation not permitted' >&2; exit 1"
	for want, scripts := range map[string]map[string]string{
		"install eu-stack (elfutils) or gdb on its node": {},
		"the program has no symbols, or has just ended":  {"eu-stack": "echo '#0  0x01'", "gdb": refuses},
		"tracing is forbidden":                           {"gdb": refuses},
	} {
		got := toolsOf(t, scripts).Of(time.Minute, []int{noProcess})
		if len(got[0]) != 1 || !strings.HasPrefix(got[0][0], "no stack: "+want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAToolThatHangsIsGivenUp(t *testing.T) {
	reader := toolsOf(t, map[string]string{"eu-stack": "exec " + testenv.Tool(t, "sleep") + " 600"})
	got := reader.Of(100*time.Millisecond, []int{noProcess})
	if !slices.Equal(got[0], []string{"no stack: eu-stack took too long"}) {
		t.Errorf("got %q", got)
	}
}

func TestAnObjectThatCannotBeReadIsGivenUp(t *testing.T) {
	fifo := t.TempDir() + "/app"
	err := syscall.Mkfifo(fifo, 0o600)
	if err != nil {
		t.Fatal(err)
	}
	crash := toolsOf(t, nil).OfCrash(100*time.Millisecond, []frames.Raw{{Object: fifo, Address: 1}})
	if len(crash.Frames) > 0 {
		t.Errorf("got %+v", crash)
	}
}

func TestTheProgramIsFoundBehindAWrapper(t *testing.T) {
	_, err := os.Stat("/proc/thread-self/children")
	testenv.Need(t, err == nil, "a kernel that lists children in /proc")

	// The inner shell gives its id, and both end with their input.
	wrapper := exec.Command("/bin/sh", "-c", `/bin/sh -c 'echo $$; read line'; true`)
	input, _ := wrapper.StdinPipe()
	output, _ := wrapper.StdoutPipe()
	err = wrapper.Start()
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = wrapper.Wait() }()
	defer input.Close()

	want, _ := bufio.NewReader(output).ReadString('\n')
	got := fmt.Sprintln(program(wrapper.Process.Pid))
	if got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestPythonsMainThreadIsChosen(t *testing.T) {
	const dump = `[{"os_thread_id":8,"frames":[{"name":"work","filename":"/a/w.py","line":1}]},
		{"os_thread_id":7,"frames":[{"name":"solve","filename":"/a/s.py","line":12},{"name":"<module>","filename":"s.py","line":3}]},
		{"os_thread_id":9,"frames":[]}]`
	if got := pythonFrames(dump, 7); !slices.Equal(got, []string{"solve at s.py:12", "<module> at s.py:3"}) {
		t.Errorf("got %q", got)
	}
	if got := pythonFrames("Error: no such process", 7); got != nil {
		t.Errorf("got %q", got)
	}
}

func TestBothToolsAddressesAreRead(t *testing.T) {
	maps := frames.ParseMaps("1000-2000 r-xp 00000500 08:01 7   /my dir/app\n", "/proc/9/root")
	id := frames.FileID{Major: 8, Minor: 1, Inode: 7}
	want := []frames.Raw{
		{Object: "/my dir/app", Root: "/proc/9/root", ID: id, Address: 0x510, InFile: true, Exact: true},
		{Object: "/my dir/app", Root: "/proc/9/root", ID: id, Address: 0x520, InFile: true},
	}
	for _, trace := range []string{"TID 7:\n#0  0x1010\n#1  0x1020\n", "0x1010 in f ()\n#0  0x1010 in f ()\n#1  0x1020 in ?? ()\n"} {
		if got := addresses(trace, maps); !slices.Equal(got, want) {
			t.Errorf("got %+v", got)
		}
	}
}
