package sampler

import (
	"fmt"
	"os/exec"
	"testing"

	"tutti/test/testenv"
)

// choosesChild runs a shell with a preloaded MPI library. Its script starts a child that does the work in $0.
func choosesChild(t *testing.T, shell, script string) bool {
	library := t.TempDir() + "/libmpi.so"
	printed, err := exec.Command(testenv.Tool(t, "gcc"), "-shared", "-xc", "/dev/null", "-o", library).CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, printed)
	}

	parent := exec.Command(shell, "-c", script, `for ((i = 0; i < 20000; i++)); do :; done; echo $BASHPID; read`)
	parent.Env = append(parent.Environ(), "LD_PRELOAD="+library)
	input, _ := parent.StdinPipe()
	output, _ := parent.StdoutPipe()
	err = parent.Start()
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = input.Close(), parent.Wait() }()

	var child int
	_, err = fmt.Fscan(output, &child)
	if err != nil {
		t.Fatal(err)
	}

	var r rank
	reader, processes := newStackReader(nil), processesOf(parent.Process.Pid)
	reader.choose(&r, processes[:1])
	reader.choose(&r, processes)
	return r.program.PID == child
}

func TestAWrapperWithAPreloadedLibraryIsNotTheProgram(t *testing.T) {
	if !choosesChild(t, "dash", `bash -c "$0"; exit`) {
		t.Error("the wrapper is sampled")
	}
}

func TestAForkedWorkerIsNotTheProgram(t *testing.T) {
	if choosesChild(t, "bash", `(eval "$0"); exit`) {
		t.Error("the worker is sampled")
	}
}
