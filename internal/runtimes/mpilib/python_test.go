package mpilib

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"tutti/internal/job"
	"tutti/test/testenv"
)

// standInMPI registers a C function for the very end of Python, as mpi4py does. In the place of MPI_Finalize it aborts.
const standInMPI = `import ctypes
ctypes.pythonapi.Py_AtExit(ctypes.CDLL(None).abort)
class Comm(object):
    Get_size = staticmethod(lambda: 2)
    Get_parent = staticmethod(lambda: None)
COMM_WORLD, COMM_NULL = Comm(), None
Is_initialized, Is_finalized = lambda: True, lambda: False
`

// python runs one interpreter in a folder of its own, which has the hook and the stand-in.
type python struct {
	t         *testing.T
	path, dir string
}

// forPythons covers both of the hook's ways of seeing an exit, where the system's is older than 3.12.
func forPythons(t *testing.T, test func(*testing.T, python)) {
	t.Parallel()
	for _, path := range []string{testenv.Tool(t, "/usr/bin/python3"), testenv.Conda(t, "mpich5") + "/bin/python"} {
		t.Run(path, func(t *testing.T) {
			p := python{t, path, t.TempDir()}
			p.write("hook/"+PythonHookFile, PythonHook)
			p.write("mpi4py/__init__.py", "")
			p.write("mpi4py/MPI.py", standInMPI)
			test(t, p)
		})
	}
}

func (p python) write(name, text string) {
	path := filepath.Join(p.dir, name)
	err := os.MkdirAll(filepath.Dir(path), 0o700)
	if err == nil {
		err = os.WriteFile(path, []byte(text), 0o600)
	}
	if err != nil {
		p.t.Fatal(err)
	}
}

// run gives a shell command $PY, and with a hook the variables of rank 7 of job 2.
func (p python) run(command string, hook bool, env ...string) (output string, status int) {
	cmd := exec.Command("sh", "-c", "ulimit -c 0; "+command)
	all := job.Env{"PATH=/usr/bin:/bin", "HOME=" + p.dir, "PY=" + p.path, "TUTTI_RANK=7"}.With(env)
	all = append(all, "PYTHONDONTWRITEBYTECODE=1") // A file that is rewritten within a second would seem unchanged.
	if hook {
		all = all.With(variables(pythonSettings(p.dir+"/hook", 2, all)))
	}
	cmd.Dir, cmd.Env = p.dir, all
	out, _ := cmd.CombinedOutput()
	return string(out), cmd.ProcessState.ExitCode()
}

func TestHowAPythonProgramEnds(t *testing.T) {
	const leaves, finalizes = "leaves at once", "finalizes"
	forPythons(t, func(t *testing.T, p python) {
		for source, want := range map[string]string{
			"pass":                                  finalizes,
			"1/0":                                   leaves,
			"with open('app.py'): 1/0":              leaves,
			"import nothing_of_this_name":           leaves,
			"sys.excepthook = lambda *a: None; 1/0": leaves,
			"sys.excepthook = lambda *a: sys.exit(); a": finalizes,
			"raise KeyboardInterrupt":                   "2 7 130\n",
			"sys.exit(3)":                               "2 7 3\n",
			"sys.exit('no input')":                      "2 7 1\n",
			"try: sys.exit(3)\nfinally: pass":           "2 7 3\n",
			"try: sys.exit(3)\nfinally: sys.exit(0)":    finalizes,
			"try: sys.exit(3)\nexcept SystemExit: pass": finalizes,
			"exit(3)":       "2 7 3\n",
			"sys.exit(256)": finalizes,

			// These stand for exit functions and destructors that call MPI, and so never return.
			"import atexit; atexit.register(os.abort); 1/0":         "2 7 1\n",
			"import atexit; atexit.register(os.abort); sys.exit(3)": "2 7 3\n",
			"file = type('File', (), {'__del__': os.abort})(); 1/0": "2 7 1\n",

			"import threading; threading.Thread(target=sys.exit, args=[3]).start()": finalizes,
			"import threading; threading.Thread(target=lambda: 1/0).start()":        finalizes,
			"import code; code.InteractiveInterpreter().runsource('1/0')":           finalizes,

			"try: 1/0\nexcept Exception: _, sys.last_value, sys.last_traceback = sys.exc_info()": finalizes,
			"if os.fork() == 0: sys.exit(3)\nos.wait()":                                          finalizes,
			"os._exit(os.wait()[1] & 127 == 6 and 134) if os.fork() else 1/0":                    finalizes,
		} {
			p.write("app.py", "import os, sys\nfrom mpi4py import MPI\n"+source+"\n")
			for _, command := range []string{"$PY app.py", "$PY -m app"} {
				p.write("hook/"+NoticesFile, "")
				output, status := p.run(command+"; exit $?", true)
				notice, _ := os.ReadFile(filepath.Join(p.dir, "hook", NoticesFile))

				got := map[int]string{1: leaves, 134: cmp.Or(string(notice), finalizes)}[status]
				if got != want {
					t.Errorf("%s with %q: got %q and status %d, want %q\n%s",
						command, source, got, status, want, output)
				}
			}
		}
	})
}

func TestAPythonProgramCannotTellThatItHasTheHook(t *testing.T) {
	forPythons(t, func(t *testing.T, p python) {
		p.write("show.py", `import os, pickle, sys
print(sys.path, os.environ.get("PYTHONPATH"), sys.excepthook is sys.__excepthook__)
print(getattr(sys.modules.get("sitecustomize"), "__file__", "").rstrip("c"))
try:
    sys.exit(5)
except SystemExit as error:
    print(repr(pickle.loads(pickle.dumps(error))))
class Holder(object):
    leave = pickle.loads(pickle.dumps(sys.exit))
Holder().leave(4)
`)
		p.write("own/sitecustomize.py", "print('site')\n")
		p.write("own/usercustomize.py", "print('user')\n")
		p.write("broken/sitecustomize.py", "import nothing_of_this_name\n")
		p.write("late.py", `import os, sys
class Late(object):
    def fail(self):
        raise KeyError
    def __del__(self, write=os.write):
        try:
            self.fail()
        except KeyError:
            write(1, b"caught")
sys.late = Late()
`)
		p.write("start.py", "print('start')\n")
		p.run(`site=$($PY -m site --user-site); mkdir -p $site; echo "import os; print('pth')" >$site/own.pth`, false)

		for _, c := range []struct{ command, variable string }{
			{"$PY show.py", ""},
			{"$PY show.py", "PYTHONPATH=own"},
			{"$PY show.py", "PYTHONPATH=:lib:own:"},
			{"$PY show.py", "PYTHONPATH=broken"},
			{"PYTHONPATH=lib:$PYTHONPATH $PY show.py", ""},
			{"PYTHONPATH=$PYTHONPATH:own $PY show.py", ""},
			{"PYTHONPATH=lib:$PYTHONPATH:more $PY show.py", "PYTHONPATH=own"},
			{`$PY -c 'import os; os.system("$PY show.py")'`, "PYTHONPATH=own"},
			{"echo 1/0 | $PY -i 2>/dev/null", "PYTHONSTARTUP=start.py"},
			{"$PY -c 1/0", ""},
			{"$PY late.py", ""},
			{"$PY -c 'import sys\ntry: sys.exit(0)\nexcept SystemExit as error: sys.exit(error)'", ""},
			{"$PY -c 'import sys\ntry: sys.exit(1, 2)\nexcept TypeError: pass'", ""},
		} {
			env := strings.Fields(c.variable)
			want, wantStatus := p.run(c.command, false, env...)
			got, status := p.run(c.command, true, env...)
			if got != want || status != wantStatus {
				t.Errorf("%s %s: got status %d and\n%s\nwant %d and\n%s",
					c.variable, c.command, status, got, wantStatus, want)
			}
		}
	})
}

func TestOnlyASoundNoticeCounts(t *testing.T) {
	event, valid := ParseNotice("2 7 3")
	if want := (job.Event{Kind: job.Leaving, Proc: job.Proc{Job: 2, Rank: 7}, Code: 3}); !valid || event != want {
		t.Errorf("got %+v, want %+v", event, want)
	}
	for _, line := range []string{"", "2  3", "2 -1 3", "2 7 0", "2 7 256", "x y z"} {
		if _, valid := ParseNotice(line); valid {
			t.Errorf("%q counts", line)
		}
	}
}

func FuzzParseNotice(f *testing.F) {
	f.Add("2 7 3")
	f.Fuzz(func(t *testing.T, line string) {
		if event, valid := ParseNotice(line); valid && uint8(event.Code) == 0 {
			t.Errorf("got %+v, which is no failure", event)
		}
	})
}
