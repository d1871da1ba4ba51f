package gpu

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"tutti/internal/job"
	"tutti/internal/job/topo"

	"pgregory.net/rapid"
)

// rootWith holds stand-ins for the driver's files.
func rootWith(t testing.TB, uuids ...string) string {
	root := t.TempDir()
	for i, uuid := range uuids {
		dir := filepath.Join(root, "proc/driver/nvidia/gpus", fmt.Sprint(i))
		facts := []byte("GPU UUID: \t " + uuid)
		err := errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(dir+"/information", facts, 0o600))
		if err != nil {
			t.Fatal(err)
		}
	}
	return root
}

func TestOnlyUUIDsThatTheDriverLacksAreForeign(t *testing.T) {
	root := rootWith(t, "GPU-aa11", "GPU-bb22")
	rapid.Check(t, func(t *rapid.T) {
		entry := rapid.SampledFrom([]string{"0", "GPU-aa11", "GPU-bb", "MIG-cc33", "GPU-cc33"})
		entries := rapid.SliceOfN(entry, 1, 6).Draw(t, "entries")
		want := slices.DeleteFunc(slices.Clone(entries), func(entry string) bool { return entry == "GPU-cc33" })

		kept, foreign := SplitForeign(strings.Join(entries, ","), root)
		if !slices.Equal(kept, want) || len(foreign) != len(entries)-len(want) {
			t.Fatalf("%q gave %q and %q", entries, kept, foreign)
		}
	})
}

func TestNoUUIDIsForeignWhileSomeAreUnknown(t *testing.T) {
	for _, uuids := range [][]string{nil, {"GPU-aa11", "GPU-????"}, {"GPU-aa11", ""}} {
		_, foreign := SplitForeign("GPU-cc33", rootWith(t, uuids...))
		if foreign != nil {
			t.Errorf("%q: got %q", uuids, foreign)
		}
	}
}

func TestAForeignUUIDIsNotGranted(t *testing.T) {
	all := []topo.Device{{Vendor: topo.NVIDIA, Address: "0"}}
	got := Granted(all, job.Env{CUDAList + "=GPU-cc33"}, rootWith(t, "GPU-aa11"))
	if got != nil {
		t.Errorf("got %v", got)
	}
}

func FuzzGPUList(f *testing.F) {
	root := rootWith(f, "GPU-aa11")
	f.Add("0, GPU-aa,GPU-b,MIG-c")
	f.Fuzz(func(t *testing.T, list string) {
		kept, foreign := SplitForeign(list, root)
		if len(kept)+len(foreign) != strings.Count(list, ",")+1 {
			t.Fatalf("%q gave %q and %q", list, kept, foreign)
		}
	})
}
