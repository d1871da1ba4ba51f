package stacks

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"reflect"
	"strings"
	"syscall"
	"testing"
	"time"

	"tutti/internal/debug/diagnosis"
	"tutti/internal/debug/frames"
	"tutti/internal/debug/symbols"
	"tutti/internal/debug/tracer"
	"tutti/internal/sys/proc"
	"tutti/internal/sys/reexec"
	"tutti/test/testenv"
)

// noProcess is above the kernel's limit on process ids.
const noProcess = 1<<22 + 1

// TestMain plays the reader of stacks and the resolver of symbols too, as tutti does.
func TestMain(m *testing.M) {
	switch append(os.Args, "")[1] {
	case reexec.Symbols:
		_ = symbols.Serve(os.Stdin, os.Stdout)
	case reexec.Look:
		_ = tracer.Look(os.Args[2:], os.Stdout)
	default:
		m.Run()
	}
}

// bare finds no tool.
var bare = Reader{Processes: proc.Alone{}, Path: "/nowhere"}

func TestAMissingStackIsExplained(t *testing.T) {
	for limit, want := range map[time.Duration]string{
		time.Minute: "no stack: the program has no symbols, or has just ended",
		0:           "no stack: reading it took too long",
	} {
		got := bare.Of(limit, []int{noProcess})
		if !reflect.DeepEqual(got, []diagnosis.Stacks{{Main: []string{want}}}) {
			t.Errorf("got %+v, want %q", got, want)
		}
	}
}

// foldOf takes each thread as words of the form object:function. The first thread is the main one, and has the id 1.
func foldOf(s sample, threads ...string) string {
	s.pid = 1
	resolved := make([][]frames.Frame, len(threads))
	for i, words := range threads {
		thread := tracer.Thread{ID: i + 1}
		for word := range strings.FieldsSeq(words) {
			object, function, _ := strings.Cut(word, ":")
			raw := frames.Raw{Object: object}
			thread.Stack = append(thread.Stack, raw)
			resolved[i] = append(resolved[i], frames.Frame{Raw: raw, Function: function})
		}
		s.threads = append(s.threads, thread)
	}
	folded := s.fold(resolved)
	return fmt.Sprintf("{%v %v}", folded.Main, folded.Others)
}

func TestOnlyThreadsThatRunTheProgramAreShown(t *testing.T) {
	const worker = "libc.so.6:pause app:work libgomp.so.1:gomp_thread_start libc.so.6:start_thread"
	got := foldOf(sample{}, "libc.so.6:pthread_join app:main",
		"libc.so.6:epoll_wait libevent_core.so:event_base_loop libpmix.so.2:progress libc.so.6:start_thread",
		worker, worker,
		"libgomp.so.1:gomp_barrier_wait libgomp.so.1:gomp_thread_start",
		"libc.so.6:pthread_cond_wait libopenblas.so.0:blas_thread_server",
		"libmpi.so.40:poll libmpi.so.40:PMPI_Recv app:listen app:start_thread app:__clone3",
		"libmpi.so.40:PMPI_Wait MPI.so:wait python3:eval",
		"")
	const want = "{[pthread_join main] [{1 [MPI_Recv listen]} {1 [MPI_Wait]} {2 [pause work]} {1 []}]}"
	if got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestOnlyTheCallIntoAnOpenMPRuntimeIsShown(t *testing.T) {
	const started = " libomp.so:invoke libomp.so:launch libc.so.6:start_thread"
	got := foldOf(sample{}, "libc.so.6:futex libomp.so:suspend libomp.so:join libomp.so:GOMP_parallel app:main",
		"libc.so.6:sched_yield libomp.so:acquire libomp.so:omp_set_lock app:work"+started,
		"libc.so.6:poll libmpi.so:PMPI_Recv"+started,
		"libc.so.6:futex libomp.so:suspend"+started)
	const want = "{[GOMP_parallel main] [{1 [MPI_Recv]} {1 [omp_set_lock work]}]}"
	if got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestThreadsBeyondTheLimitAreCounted(t *testing.T) {
	threads := []string{"app:main"}
	for i := range maxOthers + 3 {
		threads = append(threads, fmt.Sprint("app:work", i))
	}
	got := foldOf(sample{}, append(threads, "app:work0")...)
	if !strings.HasPrefix(got, "{[main] [{1 [work1]}") || !strings.HasSuffix(got, "{1 [work7]} {4 []}]}") {
		t.Errorf("got %s, want those that are alone up to work7, and 4 more", got)
	}
}

func TestAReasonForNoStackCoversAllThreads(t *testing.T) {
	if got, want := foldOf(sample{problem: "why"}, "", ""), "{[no stack: why] []}"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestEachThreadGetsItsPythonFrames(t *testing.T) {
	const dump = `[{"os_thread_id":2,"frames":[{"name":"work","filename":"/a/w.py","line":1}]},
		{"os_thread_id":1,"frames":[{"name":"solve","filename":"/a/s.py","line":12},{"name":"<module>"}]},
		{"os_thread_id":3,"frames":[]}]`
	s := sample{python: parsePython(dump, 1)}
	got := foldOf(s, "python3:eval", "libmpi.so:PMPI_Recv python3:eval", "python3:eval")
	const want = "{[solve at s.py:12 <module>] [{1 [MPI_Recv work at w.py:1]}]}"
	if got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if got := parsePython("Error: no such process", 1); got != nil {
		t.Errorf("got %v, want nothing", got)
	}
}

func TestAnObjectThatCannotBeReadIsGivenUp(t *testing.T) {
	fifo := t.TempDir() + "/app"
	err := syscall.Mkfifo(fifo, 0o600)
	if err != nil {
		t.Fatal(err)
	}
	crash := bare.OfCrash(100*time.Millisecond, []frames.Raw{{Object: fifo, Address: 1}})
	if len(crash.Frames) > 0 {
		t.Errorf("got %+v", crash)
	}
}

func TestFramesThatGotNoNamesAreExplained(t *testing.T) {
	s := sample{pid: 1, threads: []tracer.Thread{{ID: 1, Stack: []frames.Raw{{Object: "libtorch.so"}}}}}
	got := s.fold([][]frames.Frame{nil}).Main
	if !reflect.DeepEqual(got, []string{"no stack: naming its frames took too long"}) {
		t.Errorf("got %q", got)
	}
}

func TestTheProgramIsFoundBehindAWrapper(t *testing.T) {
	expectProgram(t, `/bin/sh -c 'echo $$; read line'; true`)
}

func TestATrainingIsNotTakenForTheWrapperOfItsDataLoader(t *testing.T) {
	expectProgram(t, `cp /bin/sh libtorch.so
		./libtorch.so -c 'PARENT=$$ ./libtorch.so -c "echo \$PARENT; read line"; true'; true`)
}

// expectProgram takes a script whose innermost process prints the program's id, and ends with its input.
func expectProgram(t *testing.T, script string) {
	_, err := os.Stat("/proc/thread-self/children")
	testenv.Need(t, err == nil, "a kernel that lists children in /proc")

	wrapper := exec.Command("/bin/sh", "-c", script)
	wrapper.Dir = t.TempDir()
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
