package scratch

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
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

	Area{Temp: t.TempDir(), Shared: area.Shared}.RemoveStale()
	if left := names(area.Temp); !slices.Equal(left, []string{filepath.Base(living.Path)}) {
		t.Errorf("left %q", left)
	}
	living.Remove()
	if _, err := os.Stat(precious); err != nil || len(names(area.Temp)) > 0 || !slices.Equal(names(area.Shared), []string{decoy}) {
		t.Errorf("left %q and %q; %v", names(area.Temp), names(area.Shared), err)
	}
}

func TestHeldDirectoryOutlastsItsMaker(t *testing.T) {
	area := Area{Temp: t.TempDir(), Shared: t.TempDir()}
	dir, err := area.Create()
	must(t, err)
	release := Hold(dir.Path)
	must(t, dir.lock.Close())

	area.RemoveStale()
	if len(area.Launches()) != 1 {
		t.Error("it was swept while it was held")
	}
	release()
	area.RemoveStale()
	if len(area.Launches()) != 0 {
		t.Error("it was left")
	}
}
