package pmix

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"tutti/internal/job"
	"tutti/internal/job/topo"
	"tutti/internal/runtimes/exchange"
	"tutti/internal/runtimes/mpilib"
	"tutti/test/testenv"
)

// bench is what all tests share, since libpmix allows one server in a process.
var bench struct {
	dir     string
	server  *Server
	host    recorder
	client  string
	lastJob job.ID
}

// goClientRole as the only argument makes the test binary a rank.
const goClientRole = "go-client"

func TestMain(m *testing.M) {
	if slices.Equal(os.Args[1:], []string{goClientRole}) {
		os.Exit(goClient())
	}

	var err error
	bench.dir, err = os.MkdirTemp("", "pmix")
	if err != nil {
		panic(err)
	}
	code := m.Run()
	_ = os.RemoveAll(bench.dir)
	os.Exit(code)
}

// notes is what ranks have asked of their host.
type notes struct {
	events   []job.Event
	logs     []string
	requests []exchange.Request
	fences   []exchange.Fence
	fetches  []job.Proc
}

// replies is what the host says to them.
type replies struct {
	answer exchange.Answer
	// failed and refused go in the result of each fence, which otherwise holds this node's data alone.
	failed, refused bool
}

// recorder is a Host. It replies from another goroutine, as an agent does.
type recorder struct {
	mu       sync.Mutex
	notes    notes
	replies  replies
	replying sync.WaitGroup
}

func (r *recorder) Event(event job.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.notes.events = append(r.notes.events, event)
}

func (r *recorder) Abort(event job.Event, reply func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.notes.events = append(r.notes.events, event)
	r.replying.Go(reply)
}

func (r *recorder) Log(from job.Proc, stream job.Stream, text string, reply func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.notes.logs = append(r.notes.logs, fmt.Sprintf("%d %v %s", from.Rank, stream, text))
	r.replying.Go(reply)
}

func (r *recorder) Request(request exchange.Request, reply func(exchange.Answer)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.notes.requests = append(r.notes.requests, request)
	answer := r.replies.answer
	r.replying.Go(func() { reply(answer) })
}

func (r *recorder) Fence(part exchange.Fence, reply func(exchange.Fence)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.notes.fences = append(r.notes.fences, part)
	result := exchange.Fence{Data: part.Data, Context: 77, Failed: r.replies.failed, Refused: r.replies.refused}
	r.replying.Go(func() { reply(result) })
}

func (r *recorder) Fetch(of job.Proc, reply func([]byte, bool)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.notes.fetches = append(r.notes.fetches, of)
	r.replying.Go(func() { reply(nil, false) })
}

func (r *recorder) prepare(replies replies) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.notes = notes{}
	r.replies = replies
}

// noted is for when the ranks have ended.
func (r *recorder) noted() notes {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.replying.Wait()
	return r.notes
}

func startServer(t *testing.T) {
	t.Helper()
	lib, err := Open(mpilib.PMIxSoname)
	testenv.Need(t, err == nil, "libpmix")

	bench.client = filepath.Join(bench.dir, "client")
	args := []string{"-xc", "-", "-o", bench.client, "-lpmix"}
	includes, _ := filepath.Glob("/usr/lib/*/pmix2/include")
	for _, dir := range includes {
		args = append(args, "-I"+dir)
	}
	compile := exec.Command(testenv.Tool(t, "gcc"), args...)
	compile.Stdin = strings.NewReader(cClient)
	out, err := compile.CombinedOutput()
	if err != nil {
		testenv.Need(t, !strings.Contains(string(out), "No such file"), "pmix.h")
		t.Fatalf("%v\n%s", err, out)
	}

	bench.server, err = lib.Serve(Config{Hostname: "here.example", Dir: bench.dir}, &bench.host)
	if err != nil {
		t.Fatal(err)
	}
}

// register makes a job with ranks on these nodes, of which 1 is this one. Rank 0 is a program of its own.
func register(t *testing.T, nodeOf ...int) job.ID {
	t.Helper()
	if bench.server == nil {
		startServer(t)
	}
	bench.host.prepare(replies{})
	bench.lastJob++

	j := Job{
		ID:       bench.lastJob,
		Name:     fmt.Sprint("test@", bench.lastJob),
		Apps:     []job.App{{Argv: []string{"one"}, Count: 1, Dir: "/"}},
		Layout:   job.LayoutOf(nodeOf),
		Hosts:    []string{"there", "here.example"},
		Universe: 9,
		Here:     job.NodePlan{Node: 1},
		Topology: topo.Flat(topo.SetOf(0, 1, 2, 3)),
	}
	if len(nodeOf) > 1 {
		j.Apps = append(j.Apps, job.App{Argv: []string{"two"}, Count: len(nodeOf) - 1, Dir: "/"})
	}
	for rank, node := range nodeOf {
		if node == j.Here.Node {
			j.Here.Seats = append(j.Here.Seats, job.Seat{Rank: rank, CPUs: topo.SetOf(rank), Bound: true})
		}
	}

	err := bench.server.Register(j)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { bench.server.Forget(j.ID) })
	return j.ID
}

// run starts some ranks of a job together, and checks that each prints want.
func run(t *testing.T, id job.ID, ranks []int, argv []string, want string) notes {
	t.Helper()
	var commands []*exec.Cmd
	for _, rank := range ranks {
		env, err := bench.server.Admit(job.Proc{Job: id, Rank: rank})
		if err != nil {
			t.Fatal(err)
		}
		cmd := exec.CommandContext(t.Context(), argv[0], argv[1:]...)
		cmd.Env = job.Env(os.Environ()).With(env, job.Env{"GORACE=atexit_sleep_ms=0"})
		cmd.Stderr = os.Stderr
		commands = append(commands, cmd)
	}

	var running sync.WaitGroup
	for i, cmd := range commands {
		running.Go(func() {
			out, err := cmd.Output()
			if err != nil || strings.TrimSpace(string(out)) != want {
				t.Errorf("rank %d ended with %v\n got %s\nwant %s", ranks[i], err, out, want)
			}
		})
	}
	running.Wait()
	return bench.host.noted()
}

func scene(name string) []string { return []string{bench.client, name} }

// cClient plays the scene that its argument names, and prints what it is told.
const cClient = `
#include <pmix.h>
#include <stdio.h>
#include <unistd.h>

static pmix_proc_t me, all;
static bool yes = true;

static void say(pmix_status_t status)
{
    printf("%s ", status == PMIX_SUCCESS ? "ok" : status == PMIX_ERR_UNREACH ? "unreachable" :
           status == PMIX_ERR_NOT_SUPPORTED ? "unsupported" : status == PMIX_ERR_DUPLICATE_KEY ? "duplicate" : "error");
}

static void print(pmix_value_t *v)
{
    switch (v->type) {
    case PMIX_STRING: printf("%s ", v->data.string); break;
    case PMIX_BYTE_OBJECT: printf("%zu bytes ", v->data.bo.size); break;
    case PMIX_UINT16: printf("%u ", v->data.uint16); break;
    case PMIX_SIZE: printf("%zu ", v->data.size); break;
    default: printf("%u ", v->data.uint32);
    }
}

static void show(const char *label, pmix_rank_t rank, const char *key)
{
    pmix_proc_t of = me;
    pmix_value_t *value;
    of.rank = rank;
    printf("%s=", label);
    if (PMIx_Get(&of, key, NULL, 0, &value) == PMIX_SUCCESS)
        print(value);
    else
        printf("none ");
}

static pmix_info_t entry(const char *key, const void *value, pmix_data_type_t type)
{
    pmix_info_t info = {0};
    PMIx_Info_load(&info, key, value, type);
    return info;
}

static void facts(void)
{
    show("size", all.rank, PMIX_JOB_SIZE);
    show("universe", all.rank, PMIX_UNIV_SIZE);
    show("peers", all.rank, PMIX_LOCAL_PEERS);
    show("apps", all.rank, "OMPI_APP_SIZES");
    show("app", me.rank, PMIX_APPNUM);
    show("local", me.rank, PMIX_LOCAL_RANK);
    show("locality", me.rank, PMIX_LOCALITY_STRING);
    show("host1", 1, PMIX_HOSTNAME);
}

static void afar(void)
{
    show("host", 1, PMIX_HOSTNAME);
    show("own", me.rank, PMIX_NODEID);
    printf("%s", getenv("PMIX_GDS_MODULE"));
}

static void put(void)
{
    pmix_value_t value = {.type = PMIX_STRING, .data.string = me.rank ? "second" : "first"};
    PMIx_Put(PMIX_GLOBAL, "word", &value);
    PMIx_Commit();
}

static void fence(void)
{
    pmix_info_t collect = entry(PMIX_COLLECT_DATA, &yes, PMIX_BOOL);
    put();
    say(PMIx_Fence(&all, 1, &collect, 1));
}

static void exchange(void)
{
    fence();
    show("0", 0, "word");
    show("1", 1, "word");
}

static void fetch(void) { show("1", 1, "word"); }

static void connection(void)
{
    say(PMIx_Connect(&all, 1, NULL, 0));
    say(PMIx_Disconnect(&all, 1, NULL, 0));
}

static void group(void)
{
    pmix_info_t assign = entry(PMIX_GROUP_ASSIGN_CONTEXT_ID, &yes, PMIX_BOOL), *results = NULL;
    size_t n = 0;
    char name[300];
    sprintf(name, "group-%s", me.nspace);
    put();
    say(PMIx_Group_construct(name, &all, 1, &assign, 1, &results, &n));
    for (size_t i = 0; i < n; i++)
        if (PMIX_CHECK_KEY(&results[i], PMIX_GROUP_CONTEXT_ID))
            print(&results[i].value);
}

static void publish(void)
{
    pmix_byte_object_t bytes = {"a\0b", 3};
    pmix_persistence_t once = PMIX_PERSIST_FIRST_READ;
    pmix_info_t names[] = {entry("text", "port", PMIX_STRING), entry("bytes", &bytes, PMIX_BYTE_OBJECT),
                           entry(PMIX_PERSISTENCE, &once, PMIX_PERSIST)};
    say(PMIx_Publish(names, 3));
}

static void lookup(void)
{
    int seconds = 5;
    pmix_info_t wait[] = {entry(PMIX_WAIT, &yes, PMIX_BOOL), entry(PMIX_TIMEOUT, &seconds, PMIX_INT)};
    pmix_pdata_t found[] = {{.key = "text"}, {.key = "bytes"}};
    say(PMIx_Lookup(found, 2, wait, 2));
    print(&found[0].value);
    print(&found[1].value);
    say(PMIx_Unpublish((char *[]){"text", NULL}, NULL, 0));
}

static void spawn(void)
{
    pmix_info_t own = entry(PMIX_HOST, "own", PMIX_STRING), common = entry(PMIX_HOST, "common", PMIX_STRING);
    pmix_app_t apps[] = {
        {.cmd = "/a", .argv = (char *[]){"/a", "x", NULL}, .cwd = "/w", .maxprocs = 2, .info = &own, .ninfo = 1},
        {.cmd = "/b", .argv = (char *[]){"/b", NULL}, .cwd = "/w", .maxprocs = 1},
    };
    pmix_nspace_t name = "";
    say(PMIx_Spawn(&common, 1, apps, 2, name));
    printf("%s", name);
}

static void sets(void)
{
    pmix_query_t query = {.keys = (char *[]){PMIX_QUERY_NUM_PSETS, NULL}};
    pmix_info_t *results;
    size_t n = 0;
    say(PMIx_Query_info(&query, 1, &results, &n));
    for (size_t i = 0; i < n; i++)
        print(&results[i].value);
}

static void lastwords(void)
{
    pmix_info_t text = entry(PMIX_LOG_STDERR, "help", PMIX_STRING);
    say(PMIx_Log(&text, 1, NULL, 0));
    say(PMIx_Abort(42, "why", NULL, 0));
}

#define SCENE(name) if (!strcmp(argv[1], #name)) name()

int main(int argc, char **argv)
{
    alarm(60); /* a rank that is never answered must not outlive the test */
    if (PMIx_Init(&me, NULL, 0) != PMIX_SUCCESS)
        return 1;
    PMIX_LOAD_PROCID(&all, me.nspace, PMIX_RANK_WILDCARD);
    SCENE(facts); SCENE(put); SCENE(fence); SCENE(exchange); SCENE(fetch); SCENE(connection); SCENE(group);
    SCENE(publish); SCENE(lookup); SCENE(spawn); SCENE(sets); SCENE(afar); SCENE(lastwords);
    return PMIx_Finalize(NULL, 0) != PMIX_SUCCESS;
}
`
