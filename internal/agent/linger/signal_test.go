package linger

import (
	"bufio"
	"maps"
	"slices"
	"syscall"
	"testing"

	"tutti/internal/sys/proc"
)

func TestOnlyTheFiltersOnARanksOutputAreSpared(t *testing.T) {
	const shell, program = 1, 2
	// A process reads one numbered pipe and writes another. No process of the rank has the other end of pipe 0.
	piped := func(pid, parent int, reads, writes uint64) member {
		m := member{pid: pid, parent: parent, stdin: proc.Pipe{Inode: reads}}
		if writes != 0 {
			m.outputs = []proc.Pipe{{Inode: writes}}
		}
		return m
	}
	rank := piped(shell, 100, 0, 0)

	for script, c := range map[string]struct {
		members []member
		want    []int
	}{
		"exec > >(gzip)": {[]member{piped(shell, 100, 0, 7), piped(3, shell, 7, 0)}, []int{3}},
		"mpi | tee":      {[]member{rank, piped(program, shell, 0, 7), piped(3, shell, 7, 0)}, []int{3}},
		"zcat | mpi":     {[]member{rank, piped(3, shell, 0, 7), piped(program, shell, 7, 0)}, nil},
		"zcat | serial":  {[]member{rank, piped(3, shell, 0, 7), piped(4, shell, 7, 0)}, nil},
		"exec > >(mpi)":  {[]member{piped(shell, 100, 0, 7), piped(program, shell, 7, 0)}, nil},
		"monitor & mpi":  {[]member{rank, piped(3, shell, 0, 0), piped(program, shell, 0, 0)}, nil},
		"mpi | (gzip <f; true)": {
			[]member{rank, piped(program, shell, 0, 7), piped(3, shell, 7, 0), piped(4, 3, 0, 0)}, []int{3, 4},
		},
		"mpi | grep | gzip": {
			[]member{rank, piped(4, shell, 8, 0), piped(3, shell, 7, 8), piped(program, shell, 0, 7)}, []int{3, 4},
		},
	} {
		filters := outputFilters(c.members, func(pid int) bool { return pid == program })
		if got := slices.Sorted(maps.Keys(filters)); !slices.Equal(got, c.want) {
			t.Errorf("%s: got the filters %v, want %v", script, got, c.want)
		}
	}
}

// An ending rank shows neither its children nor its pipes, and a filter may start a command at any moment.
func TestAFilterOutlivesSignalsThatComeAsItsRankEnds(t *testing.T) {
	const script = `exec > >(cat && env true && env true && echo done)
		trap '' USR1; echo ready; read`

	for range 20 {
		stdio, err := proc.SocketPair()
		if err != nil {
			t.Fatal(err)
		}
		defer stdio.Ours.Close()
		own, err := proc.Alone{}.Start(proc.Command{
			Path: "/bin/bash", Argv: []string{"bash", "--norc", "-c", script}, Env: []string{"PATH=/usr/bin:/bin"},
			Files: []uintptr{stdio.Theirs, stdio.Theirs, stdio.Theirs}, Session: true,
		})
		if err != nil {
			t.Fatal(err)
		}
		stdio.Handed()
		lines := bufio.NewScanner(stdio.Ours)
		lines.Scan()

		rank := Follow(own, Heritage{})
		_, _ = stdio.Ours.WriteString("end\n")
		for !hasEnded(own) {
			rank.Signal(syscall.SIGUSR1)
		}

		lines.Scan()
		if lines.Text() != "done" {
			t.Fatalf("the filter did not finish: %q", lines.Text())
		}
	}
}
