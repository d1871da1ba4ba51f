package keeper

import (
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"tutti/internal/job"
	"tutti/internal/runtimes/container"
	"tutti/internal/runtimes/scratch"
)

func TestANoteKeepsItsBytesAndNoSecret(t *testing.T) {
	dir := t.TempDir()
	remains := container.Remains{List: []string{"/caf\xe9/docker", "ps"}, Ends: [][]string{{"stop"}}}
	must(t, NoteContainers(dir, []Containers{{remains, job.Env{"TOKEN=made-up", "DOCKER_HOST=there"}}}))

	path := filepath.Join(dir, scratch.ContainersFile)
	got, want := readNote(path), []Containers{{remains, job.Env{"DOCKER_HOST=there"}}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}

	must(t, os.Chmod(path, 0o666))
	if got := readNote(path); got != nil {
		t.Errorf("from a file that anyone can write, got %q", got)
	}
}
