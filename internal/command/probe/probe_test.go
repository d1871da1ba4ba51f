package probe

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ebitengine/purego"

	"tutti/test/testenv"
)

// fakeMPI has MPICH's ABI and plays one rank of two. It notes the calls that involve others, and can have a fault.
const fakeMPI = `
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { WORLD = 0x44000000, SELF = 0x44000001, OTHERS = 7, PART = 8, INFO = 9 };
static int rank;
static char fault[32], calls[1024];

void reset(int r, const char *f) { rank = r; strcpy(fault, f); calls[0] = 0; }
const char *transcript(void) { return calls; }
static int has(const char *f) { return !strcmp(fault, f); }
static int note(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsprintf(calls + strlen(calls), format, args);
    va_end(args);
    return 0;
}

/* The probe finds this one before libc's, and so the test goes on. */
int stay(int status) __asm__("exit");
int stay(int status) { return note("exit"); }

int MPI_Init(void *argc, void *argv) { return has("init") ? 15 : 0; }
int MPI_Finalize(void) { return note("finalize "); }
int MPI_Comm_rank(int comm, int *r) { *r = rank; return comm != WORLD; }
int MPI_Comm_size(int comm, int *n) { *n = has("alone") ? 1 : 2; return comm != WORLD && comm != PART; }
int MPI_Get_library_version(char *text, int *n) { strcpy(text, "Fake \t1.0\nbuilt today"); return 0; }
int MPI_Bcast(char *text, int n, int type, int root, int comm)
{
    if (rank == 1 && !text[0])
        strcpy(text, "port0");
    if (!strcmp(text, "rank 1") && !has("broadcast"))
        strcpy(text, "rank 0");
    return root != 0 || comm != WORLD;
}
int MPI_Barrier(int comm) { return note(comm == OTHERS ? "meet " : "barrier "); }
int MPI_Comm_disconnect(int *comm) { note("disconnect "); return *comm != OTHERS; }
int MPI_Info_create(int *info) { *info = INFO; return 0; }
int MPI_Info_set(int info, char *key, char *value) { return note("%s=%s ", key, value); }
int MPI_Comm_split_type(int comm, int type, int key, int info, int *part)
{
    *part = has("one package") && type == 2 ? 0x04000000 : PART;
    return note("split(%d,%d) ", type, info == INFO);
}
int MPI_Comm_spawn(char *command, char **args, int n, int info, int root, int comm, int *children, int *codes)
{
    *children = OTHERS;
    return note("spawn(%d,%s,%s,%s) ", n, command, args[1], args[4] ? "more" : args[3]);
}
int MPI_Comm_get_parent(int *comm) { *comm = OTHERS; return 0; }
int MPI_Open_port(int info, char *port) { strcpy(port, "port0"); return 0; }
int MPI_Comm_accept(char *port, int info, int root, int comm, int *others)
{
    *others = OTHERS;
    return note("accept(%s) ", port) || comm != SELF;
}
int MPI_Comm_connect(char *port, int info, int root, int comm, int *others)
{
    *others = OTHERS;
    return note("connect(%s) ", port) || comm != SELF;
}
int MPI_Publish_name(char *name, int info, char *port) { return note("publish(%s) ", port); }
int MPI_Lookup_name(char *name, int info, char *port)
{
    strcpy(port, has("lookup") ? "stale" : "tutti-doctor-port");
    return note("lookup ");
}
`

type fake struct {
	path       string
	reset      func(rank int32, fault string)
	transcript func() string
}

func buildFake(t *testing.T) fake {
	t.Helper()
	f := fake{path: filepath.Join(t.TempDir(), "libmpi.so")}
	compile := exec.Command(testenv.Tool(t, "gcc"), "-shared", "-fPIC", "-o", f.path, "-xc", "-")
	compile.Stdin = strings.NewReader(fakeMPI)
	out, err := compile.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}

	handle, err := purego.Dlopen(f.path, purego.RTLD_NOW)
	if err != nil {
		t.Fatal(err)
	}
	purego.RegisterLibFunc(&f.reset, handle, "reset")
	purego.RegisterLibFunc(&f.transcript, handle, "transcript")
	return f
}

// run plays one rank, and returns what it printed.
func (f fake) run(t *testing.T, trial Trial, rank int32, fault string) (string, error) {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), "stdout"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()

	t.Setenv("TUTTI_RANK", string('0'+rank))
	f.reset(rank, fault)
	stdout := os.Stdout
	os.Stdout = file
	failure := Main(Argv("app", f.path, trial)[2:])
	os.Stdout = stdout

	printed, err := os.ReadFile(file.Name())
	if err != nil {
		t.Fatal(err)
	}
	return string(printed), failure
}

func TestEachRankPlaysItsPart(t *testing.T) {
	const byPackage = "mpi_hw_resource_type=package split(2,1) "
	f := buildFake(t)
	for _, c := range []struct {
		trial                Trial
		rank                 int32
		quirk, calls, report string
	}{
		{Init, 0, "", "", "two ranks started and talked, on Fake 1.0"},
		{Init, 1, "", "", ""},
		{Split, 0, "", byPackage, "a split by package agrees with the kernel"},
		{Split, 1, "one package", byPackage + "split(1,0) ", ""},
		{Spawn, 1, "", "spawn(1,/proc/self/exe,app,child) meet disconnect ", ""},
		{child, 0, "", "meet disconnect ", ""},
		{Connect, 0, "", "accept(port0) meet disconnect ", "one rank connected to the other's port"},
		{Connect, 1, "", "connect(port0) meet disconnect ", ""},
		{Names, 0, "", "publish(tutti-doctor-port) barrier lookup barrier ", "a published name was found"},
		{Names, 1, "", "barrier lookup barrier ", ""},
	} {
		want := ""
		if c.report != "" {
			want = Passed + c.report + "\n"
		}

		printed, err := f.run(t, c.trial, c.rank, c.quirk)
		if err != nil || printed != want || f.transcript() != c.calls+"finalize exit" {
			t.Errorf("%s, rank %d: called %q, printed %q and gave %v", c.trial, c.rank, f.transcript(), printed, err)
		}
	}
}

func TestAFaultyLibraryNeverPasses(t *testing.T) {
	f := buildFake(t)
	for _, c := range []struct {
		trial       Trial
		rank        int32
		fault, want string
	}{
		{Init, 0, "init", "MPI_Init returned 15"},
		{Init, 0, "alone", "the ranks form a job of 1, not of 2"},
		{Init, 1, "broadcast", "a broadcast lost its data"},
		{Split, 1, "alone", "a split by package has 1 ranks, which the kernel contradicts"},
		{Names, 0, "lookup", `a lookup gave "stale" for "tutti-doctor-port"`},
	} {
		printed, err := f.run(t, c.trial, c.rank, c.fault)
		if err == nil || err.Error() != c.want || printed != "" {
			t.Errorf("%s: printed %q and gave %v", c.want, printed, err)
		}
		if strings.Contains(f.transcript(), "exit") {
			t.Errorf("%s: it exits with status 0", c.want)
		}
	}
}

func TestWhatIsNoMPIIsRefused(t *testing.T) {
	for want, args := range map[string][]string{
		"for tutti doctor's own use": {"app"},
		"/absent.so":                 {"app", "/absent.so", string(Init)},
		"MPI_Init":                   {"app", "libc.so.6", string(Init)},
	} {
		err := Main(args)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v", args, err)
		}
	}
}
