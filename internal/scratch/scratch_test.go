package scratch

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestSweepTakesOnlyDeadLaunches(t *testing.T) {
	area := Area{Temp: t.TempDir(), Shared: t.TempDir()}
	living, err := area.Create()
	must(t, err)
	dead, err := area.Create()
	must(t, err)
	must(t, dead.lock.Close())
	// A link of the right name must not lead the sweep to some other directory.
	precious := t.TempDir()
	decoy := prefix() + "0-decoy"
	must(t, os.Symlink(precious, filepath.Join(area.Shared, decoy)))

	Area{Temp: t.TempDir(), Shared: area.Shared}.Sweep()
	if left := names(area.Temp); !slices.Equal(left, []string{filepath.Base(living.Path)}) {
		t.Errorf("left %q", left)
	}
	living.Remove()
	if _, err := os.Stat(precious); err != nil || len(names(area.Temp)) > 0 || !slices.Equal(names(area.Shared), []string{decoy}) {
		t.Errorf("left %q and %q; %v", names(area.Temp), names(area.Shared), err)
	}
}

func TestOnlyAbandonedSegmentsAreRemoved(t *testing.T) {
	area := Area{Shared: t.TempDir()}
	for _, name := range []string{"mpich_shm_abandoned", "mpich_shm_mapped", "results"} {
		must(t, os.WriteFile(filepath.Join(area.Shared, name), []byte("x"), 0o600))
	}
	file, err := os.Open(filepath.Join(area.Shared, "mpich_shm_mapped"))
	must(t, err)
	mapping, err := unix.Mmap(int(file.Fd()), 0, 1, unix.PROT_READ, unix.MAP_SHARED)
	must(t, err)
	must(t, file.Close())

	if area.RemoveSegments(time.Now().Add(time.Hour)); len(names(area.Shared)) != 3 {
		t.Error("a file from before the launch was removed")
	}
	area.RemoveSegments(time.Now().Add(-time.Hour))
	if left := slices.Sorted(slices.Values(names(area.Shared))); !slices.Equal(left, []string{"mpich_shm_mapped", "results"}) {
		t.Errorf("left %q", left)
	}
	must(t, unix.Munmap(mapping))
}

func TestHeldDirectoryOutlastsItsMaker(t *testing.T) {
	area := Area{Temp: t.TempDir(), Shared: t.TempDir()}
	dir, err := area.Create()
	must(t, err)
	release := Hold(dir.Path)
	must(t, dir.lock.Close())

	area.Sweep()
	if len(area.Launches()) != 1 {
		t.Error("it was swept while it was held")
	}
	release()
	area.Sweep()
	if len(area.Launches()) != 0 {
		t.Error("it was left")
	}
}
