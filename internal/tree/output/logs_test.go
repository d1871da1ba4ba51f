package output

import (
	"os"
	"strings"
	"testing"
	"time"

	"tutti/internal/job"
	"tutti/internal/tree/link"
)

func TestLogsGoByLocalRankAndKeepNoPrefix(t *testing.T) {
	dir := t.TempDir() + "/5%r"
	settings := &job.Torchrun{Role: "r", Logs: job.RankLogs{
		Dir: dir, Run: "id", Shown: []int{0, 1},
		Tee:       job.StreamChoice{ByLocal: map[int]job.Stream{0: job.Stdout}},
		Redirects: job.StreamChoice{ByLocal: map[int]job.Stream{1: job.Stderr}},
	}}
	logs, files := NewLogs(settings, 2, job.LayoutOf([]int{1, 0, 1, 1})), NewFiles()
	defer files.Release()
	err := logs.Make(files)
	if err != nil {
		t.Fatal(err)
	}

	var console strings.Builder
	m := NewMerger(Sink{
		Divert: func(c link.Chunk) (bool, error) { return logs.Shows(c.Proc, c.Stream), logs.Keep(files, c) },
		Label:  func(c link.Chunk, _ time.Time) string { return logs.Prefix(c) },
		Failed: func(_ job.Stream, err error) { t.Error(err) },
		Write: func(c link.Chunk) error {
			_, err := console.Write(c.Data)
			return err
		},
	})
	for rank, text := range []string{"a\n", "b\n", "c\n", "d\n"} {
		m.Put(part(rank, text, false), func() {})
	}
	m.Drain()
	m.Discard()

	if got := console.String(); got != "[r0]:a\n[r0]:b\nc\n" {
		t.Errorf("the console got %q", got)
	}
	expectFile(t, dir+"/id/attempt_2/0/stdout.log", "a\n")
	expectFile(t, dir+"/id_1/attempt_2/0/stdout.log", "b\n")
	_, err = os.Stat(dir + "/id/attempt_2/1/stderr.log")
	if err != nil {
		t.Errorf("an empty log is missing: %v", err)
	}
	folder, err := os.Stat(dir + "/id")
	if err != nil || folder.Mode().Perm() != 0o700 {
		t.Errorf("got %v, %v, want a private folder", folder, err)
	}
}
