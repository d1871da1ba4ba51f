package jobfile

import (
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"pgregory.net/rapid"

	"tutti/internal/command/poollog"
)

// fixture returns a file of testdata. The logs there were written by the first release, and must open in every other.
func fixture(t testing.TB, name string) string {
	text, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func logWith(t *testing.T, text string) (*Log, string, error) {
	path := filepath.Join(t.TempDir(), "log")
	err := os.WriteFile(path, []byte(text), 0o600)
	if err != nil {
		t.Fatal(err)
	}
	log, err := OpenLog(path, "/work")
	if err == nil {
		t.Cleanup(func() { _ = log.Close() })
	}
	return log, path, err
}

func add(log *Log, text string, status int) error {
	return log.add(Line{}, poollog.Record{Text: &text, Status: &status})
}

func TestALogOpensHoweverItWasSaved(t *testing.T) {
	saved := fixture(t, "without-directories.log")
	want := map[task]int{
		{text: "-n 1 echo one"}: 2, {text: "-n 2 echo two"}: 1, {text: "-n 1 echo caf\xe9"}: 1,
		{text: "-n 1 sh -c 'echo $CASE'"}: 1,
	}
	for _, text := range []string{
		saved, strings.TrimSpace(saved), saved + "\x00\x00", saved + poollog.RecordStart + "-n\x00\x00",
		"\ufeff" + strings.ReplaceAll(saved, "\n", "\r\n\r\n"),
		strings.Replace(saved, `"line"`, `"later":[1],"line"`, 1),
		strings.Replace(saved, "\n", "\n"+`{"ver`, 1),
	} {
		log, _, err := logWith(t, text)
		if err != nil {
			t.Fatalf("%q: got %v, want no error", text, err)
		}
		if !maps.Equal(log.earlier.succeeded, want) {
			t.Errorf("%q: got %v, want %v", text, log.earlier.succeeded, want)
		}
	}
}

func TestALogWithARecordRightAfterAPartOfOneOpens(t *testing.T) {
	log, _, err := logWith(t, fixture(t, "full-disk.log"))
	if err != nil {
		t.Fatalf("got %v, want no error", err)
	}
	after := log.earlier.succeeded[task{text: "-n 1 sh -c 'sleep 8; rm m/fill'"}]
	cut := log.earlier.succeeded[task{text: "-n 1 echo 19"}]
	if len(log.earlier.succeeded) != 19 || after != 1 || cut != 0 {
		t.Errorf("got %v, want the 19 whole records", log.earlier.succeeded)
	}
}

func TestAFileThatIsNoLogIsRefusedAndUnchanged(t *testing.T) {
	const report = `{"version":1,"status":0,"cause":null,"ranks":[]}`
	for text, want := range map[string]string{
		"results": "line 1 is no record",
		fixture(t, "without-directories.log") + "{}\n": "line 9 is no record",
		`{"version":1}` + "\n":                         "line 1 is no record",
		`{"version":1,"name":"mine"}`:                  "line 1 is no record",
		`{"version":1,"text":"mine"}`:                  "line 1 is no record",
		report + "\n":                                  "line 1 is no record",
		"\x00\x00\x00":                                 "line 1 is no record",
		"\n\x00\x00\n":                                 "line 2 is no record",
		`{"version":2,"status":"new"}`:                 "needs a newer tutti",
	} {
		_, path, err := logWith(t, text)
		after, _ := os.ReadFile(path)
		if err == nil || !strings.Contains(err.Error(), want) || string(after) != text {
			t.Errorf("%q: got %v and the file %q, want %q and no change", text, err, after, want)
		}
	}
}

func TestALineWithNoEndIsNotReadWhole(t *testing.T) {
	zeros, err := os.Open("/dev/zero")
	if err != nil {
		t.Fatal(err)
	}
	defer zeros.Close()

	source := &io.LimitedReader{R: zeros, N: 2 * poollog.MaxRecord}
	_, err = poollog.Read(source, newHistory().read)
	if err == nil || !strings.Contains(err.Error(), "limit of 64 MiB") || source.N < poollog.MaxRecord {
		t.Errorf("got %v with %d bytes unread, want a refusal at the limit", err, source.N)
	}
}

// limitFiles makes writes fail beyond a size, as on a full disk, until the returned function is called.
func limitFiles(t *testing.T, size uint64) (lift func()) {
	var before syscall.Rlimit
	err := syscall.Getrlimit(syscall.RLIMIT_FSIZE, &before)
	err = errors.Join(err, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: size, Max: before.Max}))
	if err != nil {
		t.Fatal(err)
	}
	return func() { _ = syscall.Setrlimit(syscall.RLIMIT_FSIZE, &before) }
}

func TestARecordThatFindsNoRoomIsWrittenWholeOnceThereIsSome(t *testing.T) {
	log, path, err := logWith(t, "")
	if err != nil {
		t.Fatal(err)
	}

	lift := limitFiles(t, 40)
	err = add(log, "first", 0)
	lift()
	text, _ := os.ReadFile(path)
	if err == nil || len(text) > 0 {
		t.Errorf("got %v and the file %q, want an error and an empty file", err, text)
	}

	err = add(log, "second", 0)
	text, _ = os.ReadFile(path)
	if err != nil || strings.Count("\n"+string(text), "\n"+poollog.RecordStart) != 2 {
		t.Errorf("got %v and the file %q, want two records", err, text)
	}
}

func TestALogThatIsCutAnywhereResumes(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	const dir = "/caf\xe9"
	rapid.Check(t, func(t *rapid.T) {
		reopen := func(earlier *Log) *Log {
			_ = earlier.Close()
			log, err := OpenLog(path, dir)
			if err != nil {
				t.Fatal(err)
			}
			return log
		}
		_ = os.Remove(path)
		log, want, ends := reopen(&Log{}), map[task]int{{text: "after", dir: dir}: 1}, map[int64]string{}

		texts := rapid.OneOf(rapid.SliceOf(rapid.Byte()), rapid.Just([]byte(poollog.RecordStart)))
		for _, text := range rapid.SliceOfN(texts, 1, 5).Draw(t, "texts") {
			status := rapid.IntRange(0, 1).Draw(t, "status")
			err := add(log, string(text), status)
			if err != nil {
				t.Fatal(err)
			}
			if status == 0 {
				ends[log.size-1] = string(text)
			}
		}

		cut := rapid.Int64Range(0, log.size).Draw(t, "cut")
		for end, text := range ends {
			if end <= cut {
				want[task{text: text, dir: dir}]++
			}
		}
		_ = os.Truncate(path, cut)
		log = reopen(log)
		_ = add(log, "after", 0)
		log = reopen(log)
		defer func() { _ = log.Close() }()
		if !maps.Equal(log.earlier.succeeded, want) {
			t.Fatalf("got %v, want %v", log.earlier.succeeded, want)
		}
	})
}

func FuzzLog(f *testing.F) {
	f.Add(fixture(f, "without-directories.log") + `{"vers`)
	f.Add(fixture(f, "full-disk.log"))
	f.Fuzz(func(t *testing.T, text string) {
		first, second := newHistory(), newHistory()
		end, err := poollog.Read(strings.NewReader(text), first.read)
		if err != nil {
			return
		}
		_, err = poollog.Read(strings.NewReader(text[:end.Whole]), second.read)
		if err != nil || !maps.Equal(first.succeeded, second.succeeded) {
			t.Fatalf("mending %q: got %v and %v, want %v", text, err, second.succeeded, first.succeeded)
		}
	})
}
