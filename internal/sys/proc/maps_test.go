package proc

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

// mapsText writes mappings as the kernel does.
func mapsText(maps Maps) string {
	var text strings.Builder
	for _, m := range maps {
		access := []byte("r--p")
		if m.Writable {
			access[1] = 'w'
		}
		if m.Executable {
			access[2] = 'x'
		}
		line := fmt.Sprintf("%08x-%08x %s %08x %02x:%02x %d ",
			m.Start, m.End, access, m.Offset, m.File.Major, m.File.Minor, m.File.Inode)
		if m.Path != "" {
			line = fmt.Sprintf("%-72s %s", line, strings.ReplaceAll(m.Path, "\n", `\012`))
		}
		if m.Deleted {
			line += " (deleted)"
		}
		text.WriteString(line + "\n")
	}
	return text.String()
}

func randomMapping(random *rand.Rand) Mapping {
	number := func() uint64 { return random.Uint64() >> random.IntN(64) }
	m := Mapping{
		Start: number(), End: number(), Offset: number(),
		Writable: random.IntN(2) == 0, Executable: random.IntN(2) == 0,
		File: FileID{uint32(number()), uint32(number()), number()},
	}
	if random.IntN(3) == 0 {
		m.Path = []string{"", "[stack]", "[anon:a b]", "anon_inode:[perf_event]"}[random.IntN(4)]
		return m
	}

	pieces := []string{"/", " ", "  ", "\n", "\t", "\r", " (deleted)", "[", "-", ":", `\`, "x", "7f", "\xff", "é"}
	m.Path = "/"
	for range random.IntN(8) {
		m.Path += pieces[random.IntN(len(pieces))]
	}
	m.Deleted = random.IntN(2) == 0 || strings.HasSuffix(m.Path, " (deleted)")
	return m
}

func TestMapsAreReadAsTheyWereWritten(t *testing.T) {
	for seed := range uint64(2000) {
		random := rand.New(rand.NewPCG(seed, 0))
		var want Maps
		for range random.IntN(6) {
			want = append(want, randomMapping(random))
		}
		if got := parseMaps(mapsText(want)); !slices.Equal(got, want) {
			t.Fatalf("seed %d: got %#v, want %#v", seed, got, want)
		}
	}
}

func TestTheKernelsMapsGiveOddPathsBack(t *testing.T) {
	for _, name := range []string{"two  spaces ", "new\nline", "a (deleted) b"} {
		path := t.TempDir() + "/" + name
		file, err := os.Create(path)
		if err != nil {
			t.Fatal(err)
		}
		size := os.Getpagesize()
		page, err := unix.Mmap(int(file.Fd()), int64(size), size, unix.PROT_READ, unix.MAP_PRIVATE)
		_ = file.Close()
		if err != nil {
			t.Fatal(err)
		}
		start := uint64(uintptr(unsafe.Pointer(&page[0])))

		for _, deleted := range []bool{false, true} {
			got, _ := ReadMaps(os.Getpid()).At(start + 1)
			want := Mapping{
				Start: start, End: start + uint64(size), Offset: uint64(size),
				File: got.File, Path: path, Deleted: deleted,
			}
			if got != want || got.File.Inode == 0 {
				t.Errorf("got %#v, want %#v with an inode", got, want)
			}
			_ = os.Remove(path)
		}
		_ = unix.Munmap(page)
	}
}

func FuzzMaps(f *testing.F) {
	f.Add("1000-2000 r-xp 00000500 08:01 7   /my dir/a\\012b (deleted)\n3000-4000 rw-p 0 00:00 0 \n")
	f.Add("ffffffffff600000-ffffffffff601000 --xp 00000000 00:00 0  [vsyscall]\n1000-\n\n")
	f.Fuzz(func(t *testing.T, text string) {
		want := parseMaps(text)
		if got := parseMaps(mapsText(want)); !slices.Equal(got, want) {
			t.Errorf("after writing and reading again, got %#v, want %#v", got, want)
		}
	})
}
