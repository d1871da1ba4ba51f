package alloc

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"tutti/internal/job"
	"tutti/internal/job/hostlist"
	"tutti/internal/job/place"
	"tutti/internal/job/topo"
	"tutti/internal/sys/proc"
)

// grantsIn describes each node of an allocation, and the order of its ranks.
func grantsIn(env ...string) string {
	c, err := known().FindCluster(context.Background(), commandOf(env, job.Automatic), proc.Alone{})
	if err != nil {
		return err.Error()
	}
	var parts []string
	for i, route := range c.Routes {
		grant := route.Grant
		parts = append(parts, fmt.Sprintf("%s:%d size %d cpus %s cores %v",
			strings.ToLower(route.Host), c.Nodes[i].Slots, grant.Size, grant.CPUs, grant.Cores))
	}
	return fmt.Sprint(strings.Join(parts, "; "), "; order ", c.Allocation.Order)
}

// savedForms gives a file as different editors and systems save it.
func savedForms(text string) []string {
	first, rest, _ := strings.Cut(text, "\n")
	return []string{
		text,
		strings.ReplaceAll(text, "\n", "\r\n"),
		"\ufeff" + text,
		strings.ToUpper(first) + "\n" + rest,
		"\n" + strings.ReplaceAll(text, "\n", " \n\n"),
		strings.ReplaceAll(strings.TrimSpace(text), " ", "\t"),
	}
}

func TestSchedulersFilesHoweverTheyWereSaved(t *testing.T) {
	for _, c := range []struct{ variable, text, more, want string }{
		{
			"PBS_NODEFILE", "a\nb\na\nb\nb\n", "NCPUS=2",
			"a:2 size 4 cpus  cores []; b:3 size 6 cpus  cores []; order [0 1 0 1 1]",
		},
		{
			"LSB_AFFINITY_HOSTFILE", "a 0,4 0 1\na 1,5\nb 2\n", "LSB_MCPU_HOSTS=a 2 b 1",
			"a:2 size 2 cpus 0-1,4-5 cores []; b:1 size 1 cpus 2 cores []; order []",
		},
		{
			"PE_HOSTFILE", "a 2 one@a 0,2:1,0\nb 1 one@b UNDEFINED\na 1 two@a 0,2\n", "",
			"a:3 size 3 cpus  cores [{0 2} {1 0}]; b:1 size 1 cpus  cores []; order []",
		},
	} {
		for _, text := range savedForms(c.text) {
			got := grantsIn(c.variable+"="+fileOf(t, "file", text), c.more)
			if got != c.want {
				t.Errorf("%q: got %s", text, got)
			}
		}
	}
}

func TestABadListOfCoresIsRefusedWithItsLine(t *testing.T) {
	for _, env := range []job.Env{
		{"PE_HOSTFILE=" + fileOf(t, "file", "a 1 q 0,0\nb 1 q 0,x\n")},
		{"LSB_AFFINITY_HOSTFILE=" + fileOf(t, "file", "a 0\nb 1-x\n"), "LSB_HOSTS=a b"},
	} {
		got := grantsIn(env...)
		if !strings.Contains(got, "file:2: ") {
			t.Errorf("%s: got %s", env, got)
		}
	}
}

func TestGrantedCoresAreReadAsWritten(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var cpus topo.Set
		var cores []job.GrantedCore
		var affinity, binding string
		for _, id := range rapid.SliceOfNDistinct(rapid.IntRange(0, 255), 1, 9, rapid.ID).Draw(t, "cores") {
			cpus.Add(id)
			cores = append(cores, job.GrantedCore{Package: id / 64, Core: id % 64})
			affinity += fmt.Sprintln("a", id)
			binding += fmt.Sprintf(":%d,%d", id/64, id%64)
		}

		byHost, err := parseAffinity("f", affinity)
		if err != nil || byHost["a"].String() != cpus.String() {
			t.Fatalf("%q gave %v, %v", affinity, byHost, err)
		}
		var a Allocation
		err = parseGridEngine(&a, "f", "a 1 q "+binding[1:])
		if err != nil || !reflect.DeepEqual(a.GrantedCores["a"], cores) {
			t.Fatalf("%q gave %v, %v", binding, a.GrantedCores, err)
		}
	})
}

func expectUsable(t *testing.T, hosts []job.Host) {
	t.Helper()
	for _, host := range hosts {
		if hostlist.Check(host.Name) != nil || host.Slots < 1 {
			t.Fatalf("accepted %+v", host)
		}
	}
}

func FuzzGridEngineFile(f *testing.F) {
	f.Add("a 2 q@a 0,1:0,2\nb 1 q@b UNDEFINED\n")
	f.Fuzz(func(t *testing.T, text string) {
		var a Allocation
		_ = parseGridEngine(&a, "f", text)
		expectUsable(t, a.Hosts)
	})
}

func FuzzAffinityFile(f *testing.F) {
	f.Add("a 0,4 0 1\nb 1-3\nc -\n")
	f.Fuzz(func(t *testing.T, text string) {
		byHost, _ := parseAffinity("f", text)
		for host, cpus := range byHost {
			if host != strings.ToLower(host) || cpus.Len() > topo.MaxCPU {
				t.Fatalf("accepted %s %s", host, cpus)
			}
		}
	})
}

func shellIn(t *testing.T, env ...string) []string {
	t.Helper()
	command := commandOf(append([]string{"PATH=" + t.TempDir()}, env...), job.Automatic)
	c, err := known().FindCluster(t.Context(), command, proc.Alone{})
	if err != nil {
		t.Fatal(err)
	}
	return c.Routes[0].Grant.Shell
}

func TestASchedulersShellIsOfferedInsideItsJobs(t *testing.T) {
	qrsh, blaunch := fileOf(t, "qrsh", ""), fileOf(t, "blaunch", "")
	gridEngine := []string{"PE_HOSTFILE=" + fileOf(t, "file", "a 1\n"), "PATH=" + filepath.Dir(qrsh)}
	lsf := []string{"LSB_HOSTS=a", "LSF_BINDIR=" + filepath.Dir(blaunch)}

	for _, c := range []struct{ env, want []string }{
		{append(gridEngine, "JOB_ID=1"), []string{qrsh, "-inherit", "a"}},
		{append(lsf, "LSB_JOBID=1"), []string{blaunch, "a"}},
		{gridEngine, nil},
		{lsf, nil},
	} {
		got := shellIn(t, c.env...)
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q", c.env, got)
		}
	}
}

func TestAShellThatAnyoneCanWriteIsNotGuessed(t *testing.T) {
	blaunch := fileOf(t, "blaunch", "")
	err := os.Chmod(blaunch, 0o777)
	if err != nil {
		t.Fatal(err)
	}

	got := shellIn(t, "LSB_HOSTS=a", "LSB_JOBID=1", "LSF_BINDIR="+filepath.Dir(blaunch))
	if got != nil {
		t.Errorf("got %q", got)
	}
}

func TestOnlyBindingOnAnUnknownPartOfANodeIsWarnedOf(t *testing.T) {
	one, four := topo.Set{}, topo.Set{}
	one.Add(0)
	for cpu := range 4 {
		four.Add(cpu)
	}
	node, bound := place.Node{Topology: topo.Flat(four)}, job.Seat{Bound: true, CPUs: one}

	for name, c := range map[string]struct {
		grant *job.Grant
		seat  job.Seat
		want  bool
	}{
		"an unknown part": {&job.Grant{Size: 2}, bound, true},
		"a known part":    {&job.Grant{Size: 2, CPUs: one}, bound, false},
		"the whole node":  {&job.Grant{Size: 4}, bound, false},
		"no binding":      {&job.Grant{Size: 2}, job.Seat{CPUs: four}, false},
		"no allocation":   {nil, bound, false},
	} {
		if trespasses(c.grant, node, []job.Seat{c.seat}) != c.want {
			t.Errorf("%s: wanted %v", name, c.want)
		}
	}
}
