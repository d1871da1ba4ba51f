package sched_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"tutti/internal/job"
	"tutti/internal/sched/schedtest"
	"tutti/internal/sys/proc"
)

// grantsIn describes each node of an allocation, and the order of its ranks.
func grantsIn(env ...string) string {
	c, err := known().FindCluster(context.Background(), schedtest.CommandOf(env, job.Automatic), proc.Alone{})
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
			got := grantsIn(c.variable+"="+schedtest.FileOf(t, "file", text), c.more)
			if got != c.want {
				t.Errorf("%q: got %s", text, got)
			}
		}
	}
}

func TestABadListOfCoresIsRefusedWithItsLine(t *testing.T) {
	for _, env := range []job.Env{
		{"PE_HOSTFILE=" + schedtest.FileOf(t, "file", "a 1 q 0,0\nb 1 q 0,x\n")},
		{"LSB_AFFINITY_HOSTFILE=" + schedtest.FileOf(t, "file", "a 0\nb 1-x\n"), "LSB_HOSTS=a b"},
	} {
		got := grantsIn(env...)
		if !strings.Contains(got, "file:2: ") {
			t.Errorf("%s: got %s", env, got)
		}
	}
}

func shellIn(t *testing.T, env ...string) []string {
	t.Helper()
	command := schedtest.CommandOf(append([]string{"PATH=" + t.TempDir()}, env...), job.Automatic)
	c, err := known().FindCluster(t.Context(), command, proc.Alone{})
	if err != nil {
		t.Fatal(err)
	}
	return c.Routes[0].Grant.Shell
}

func TestASchedulersShellIsOfferedInsideItsJobs(t *testing.T) {
	qrsh, blaunch := schedtest.FileOf(t, "qrsh", ""), schedtest.FileOf(t, "blaunch", "")
	gridEngine := []string{"PE_HOSTFILE=" + schedtest.FileOf(t, "file", "a 1\n"), "PATH=" + filepath.Dir(qrsh)}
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
	blaunch := schedtest.FileOf(t, "blaunch", "")
	err := os.Chmod(blaunch, 0o777)
	if err != nil {
		t.Fatal(err)
	}

	got := shellIn(t, "LSB_HOSTS=a", "LSB_JOBID=1", "LSF_BINDIR="+filepath.Dir(blaunch))
	if got != nil {
		t.Errorf("got %q", got)
	}
}
