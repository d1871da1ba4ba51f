package showcmd

import (
	"bufio"
	"bytes"
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"
	"unicode"

	"tutti/internal/cli"
	"tutti/internal/command/poollog"
	"tutti/internal/command/table"
	"tutti/internal/job"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func contentsOf(t testing.TB, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}

func (p *pool) log(t testing.TB) string {
	var log strings.Builder
	for _, r := range p.records {
		text, err := r.Encode()
		must(t, err)
		log.Write(text)
	}
	return log.String()
}

func fileWith(t testing.TB, text string) string {
	path := t.TempDir() + "/log"
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// showFile takes a width of 0 for a pipe.
func showFile(t testing.TB, width int, asked cli.Show) (string, error) {
	file, err := os.Open(asked.File)
	must(t, err)
	defer file.Close()

	var text strings.Builder
	out := screen{bufio.NewWriter(&text), width}
	err = show(out, file, asked)
	must(t, out.Flush())
	return text.String(), err
}

func shown(t testing.TB, text string, width int, asked cli.Show) string {
	t.Helper()
	asked.File = fileWith(t, text)
	printed, err := showFile(t, width, asked)
	must(t, err)
	return printed
}

func expect(t *testing.T, got, want string) {
	t.Helper()
	if got != strings.TrimPrefix(want, "\n") {
		t.Errorf("got\n%swant%s", got, want)
	}
}

// smallStudy has each outcome, in two runs.
func smallStudy() *pool {
	p := &pool{dir: "/study"}
	p.begin()
	p.try(1, "-n 2 ./heat --grid 1024 --steps 20000 --dt 0.05", 0).Results = "/study/out/1"
	p.try(2, "-n 2 ./heat --dt 0.1", 3)
	p.try(3, "-n 2 ./heat --dt typo", 2)

	p.begin()
	p.try(2, "-n 2 ./heat --dt 0.1", 0).Hosts = []string{"n1", "n2"}
	p.try(3, "-n 2 ./heat --dt 0.2", 2).SetAside = true
	stopped := p.try(4, "./plot", 130)
	stopped.Stopped = poollog.Interrupted
	stopped.Cause = &poollog.Cause{Kind: job.CauseInterrupted, Message: "interrupted by SIGINT"}
	return p
}

func TestATableInAPipe(t *testing.T) {
	expect(t, shown(t, smallStudy().log(t), 0, cli.Show{}), `
LINE  RUN  OUTCOME      STATUS  TRIES   TIME  RANKS  CORES  CPU  MEM  HOSTS   RESULTS       COMMAND                                          CAUSE
   1    1  succeeded         0      1  1.00s      2      2  75%  20M  n1      /study/out/1  -n 2 ./heat --grid 1024 --steps 20000 --dt 0.05  -
   2    2  succeeded         0      2  1.00s      2      2  75%  20M  n[1-2]  -             -n 2 ./heat --dt 0.1                             -
   3    1  failed            2      1  1.00s      2      2  75%  20M  n1      -             -n 2 ./heat --dt typo                            rank 0 exited with status 2
   3    2  failed            2      1  1.00s      2      2  75%  20M  n1      -             -n 2 ./heat --dt 0.2                             on a bad node: rank 0 exited with status 2
   4    2  interrupted     130      1  1.00s      2      2  75%  20M  n1      -             ./plot                                           interrupted by SIGINT

5 lines in the log: 2 succeeded, 2 failed, 1 interrupted
  2 exited with status 2: line 3
the last run has no record of 1 line that did not succeed before: edited, removed or not yet reached
6 attempts in 6.00s, the longest 1.00s; the cores were 50% busy
`)
}

func TestATableOfFailuresOnATerminal(t *testing.T) {
	expect(t, shown(t, smallStudy().log(t), 80, cli.Show{Failed: true}), `
LINE  OUTCOME      STATUS  TRIES   TIME  CORES  CPU  MEM  COMMAND
   3  failed            2      1  1.00s      2  75%  20M  -n 2 ./heat --dt typo
      rank 0 exited with status 2
   3  failed            2      1  1.00s      2  75%  20M  -n 2 ./heat --dt 0.2
      on a bad node: rank 0 exited with status 2
   4  interrupted     130      1  1.00s      2  75%  20M  ./plot
      interrupted by SIGINT
(a wider terminal or a pipe also gets RUN, RANKS, HOSTS)

5 lines in the log: 2 succeeded, 2 failed, 1 interrupted
  2 exited with status 2: line 3
the last run has no record of 1 line that did not succeed before: edited,
  removed or not yet reached
6 attempts in 6.00s, the longest 1.00s; the cores were 50% busy
`)
}

func TestALogOfTheFirstRelease(t *testing.T) {
	log := contentsOf(t, "../jobfile/testdata/without-directories.log")
	expect(t, shown(t, log, 0, cli.Show{}), `
LINE  OUTCOME    STATUS  TRIES   TIME  HOSTS  COMMAND                  CAUSE
   1  succeeded       0      1  0.09s  n1     -n 1 echo one            -
   2  succeeded       0      1  0.08s  n1     -n 2 echo two            -
   3  succeeded       0      1  0.10s  n1     -n 1 echo one            -
   4  failed          1      2  0.11s  n1     -n 1 test -e cure        rank 0 on n1 exited with status 1 (test, pid 26918)
   5  failed        125      1      -  -      -n 99 echo large         99 ranks can never fit in the pool, which has 2 cores and 0 GPUs on 1 node
   6  succeeded       0      1  0.17s  n1     "-n 1 echo caf\xe9"      -
   7  succeeded       0      1  0.11s  n1     -n 1 sh -c 'echo $CASE'  -

7 lines in the log: 5 succeeded, 2 failed
  1 exited with status 1: line 4
  1 did not fit: line 5
8 attempts in 0.47s, the longest 0.18s
`)

	if got := shown(t, log, 0, cli.Show{JSON: true}); strings.Contains(got, `"cores"`) {
		t.Errorf("what was not recorded is given a value: %s", got)
	}
}

func TestJSONHasTheRecordsOfTheTable(t *testing.T) {
	p := smallStudy()
	var got struct {
		Jobs []struct {
			poollog.Record
			Attempts int
			Outcome  string
		}
	}
	must(t, json.Unmarshal([]byte(shown(t, p.log(t), 0, cli.Show{JSON: true})), &got))

	resumed, err := got.Jobs[1].Encode()
	must(t, err)
	if len(got.Jobs) != 5 || string(resumed) != strings.SplitAfter(p.log(t), "\n")[3] {
		t.Errorf("got %d jobs, of which the second is %s", len(got.Jobs), resumed)
	}
	if got.Jobs[1].Attempts != 2 || got.Jobs[4].Outcome != "interrupted" {
		t.Errorf("got %+v", got.Jobs)
	}

	must(t, json.Unmarshal([]byte(shown(t, p.log(t), 0, cli.Show{JSON: true, Failed: true})), &got))
	if len(got.Jobs) != 3 {
		t.Errorf("--failed gives %d jobs", len(got.Jobs))
	}
}

func TestALogWithNoRecordYet(t *testing.T) {
	for _, log := range []string{"", `{"version":1,"text":"-n 1 ec`} {
		expect(t, shown(t, log, 80, cli.Show{}), "no attempt has been recorded yet\n")
		expect(t, shown(t, log, 0, cli.Show{JSON: true}), "{\"jobs\":[]}\n")
	}
}

func TestFilesAreReadHoweverTheyWereSaved(t *testing.T) {
	log, report := smallStudy().log(t), contentsOf(t, "testdata/report.json")
	var indented bytes.Buffer
	must(t, json.Indent(&indented, []byte(report), "", "  "))

	for clean, variants := range map[string][]string{
		log:    {log + `{"version":1,"text":"./pl`, strings.TrimSpace(log), strings.ReplaceAll(log, "\n", "\r")},
		report: {indented.String()},
	} {
		utf16 := "\xff\xfe" + strings.Join(strings.Split(clean, ""), "\x00") + "\x00"
		for _, variant := range append(variants, "\ufeff"+clean, strings.ReplaceAll(clean, "\n", "\r\n\r\n"), utf16) {
			expect(t, shown(t, variant, 0, cli.Show{}), shown(t, clean, 0, cli.Show{}))
		}
	}
}

func TestOtherFilesAreRefused(t *testing.T) {
	log, report := smallStudy().log(t), contentsOf(t, "testdata/report.json")
	for text, want := range map[string]string{
		"-n 2 ./app\n":                        "its line 1 is no record",
		`{"jobs":[]}`:                         "its line 1 is no record",
		log + "text\n" + log:                  "its line 7 is no record",
		`{"version":2,"text":"a","status":0}`: "needs a newer tutti",
		`{"version":2,"status":0,"phases":{},"ranks":"a"}`: "needs a newer tutti",
		`{"version":1,"status":0,"phases":{},"ranks":"a"}`: "its field ranks is not as in a report",
		`{"version":0,"status":0,"phases":{}}`:             "no report of tutti's",
		`{"version":1,"phases":{},"status":null}`:          "its line 1 is no record",
		report + report:        "more after its report",
		report[:len(report)/2]: "its line 1 is no record",
	} {
		printed, err := showFile(t, 0, cli.Show{File: fileWith(t, text)})
		if err == nil || job.AsFailure(err).Status != job.StatusTutti || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: got %v after %q, want %s", text, err, printed, want)
		}
	}
}

// withText has a failed line with some text in each field that holds one.
func withText(text string) *pool {
	p := &pool{dir: text}
	p.begin()
	r := p.try(1, text, 1)
	r.Name, r.Results, r.Hosts = text, text, []string{text, text}
	r.Cause = &poollog.Cause{Kind: job.Cause(text), Message: text}
	p.try(2, "other", 0).Dir = "/other"
	return p
}

func isUnprintable(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }

func TestNoControlCharacterIsPrinted(t *testing.T) {
	const text = "a\x1b[2J\r\a\x7f\u009b\u202e\U000e0001\n\tb"
	quoted, err := json.Marshal(text)
	must(t, err)
	report := strings.ReplaceAll(`{"version":1,"status":1,"phases":{},"command":[T],"cause":{"kind":T,"message":T},
		"attempts":[{"cause":{"message":T}},{}],"ranks":[{"host":T,"end":T,"cpus":T}]}`, "T", string(quoted))

	log := withText(text).log(t)
	for _, width := range []int{0, 40, 80, 500} {
		for _, printed := range []string{shown(t, log, width, cli.Show{}), shown(t, report, width, cli.Show{})} {
			tooWide := func(line string) bool { return width > 0 && table.Width(line) > width }
			lines := strings.Split(printed, "\n")
			if strings.ContainsFunc(printed, isUnprintable) || slices.ContainsFunc(lines, tooWide) {
				t.Errorf("in %d columns, got %q", width, printed)
			}
		}
	}

	printed := shown(t, log, 0, cli.Show{JSON: true})
	var got struct{ Jobs []poollog.Record }
	must(t, json.Unmarshal([]byte(printed), &got))
	if strings.ContainsFunc(printed, isUnprintable) || *got.Jobs[0].Text != text {
		t.Errorf("got %q", printed)
	}
}

func TestAReport(t *testing.T) {
	expect(t, shown(t, contentsOf(t, "testdata/report.json"), 0, cli.Show{}), `
RANK  HOST        PID  CPUS  CPU-TIME  MEM  END
   0  localhost  5841  0-1      0.00s  18M  exited with status 0
   1  localhost  5843  0-1      0.00s  19M  exited with status 3
   2  localhost  5845  0-1      0.00s  19M  exited with status 0

tutti -host localhost:3 --oversubscribe -n 3 --report r.json sh -c 'exit $((TUTTI_RANK == 1 ? 3 : 0))'
failed after 0.22s, with 3 ranks and status 3: rank 1 on localhost exited with status 3 (sh, pid 5843)
`)
	expect(t, shown(t, contentsOf(t, "testdata/report-without-usage.json"), 0, cli.Show{Failed: true}), `
RANK  HOST       END
   1  localhost  killed by SIGSEGV

failed after 0.18s, with 3 ranks and status 139: rank 1 on localhost was killed by SIGSEGV (sh, pid 5881)
`)
}

func TestAReportAsJSONIsAReportWithTheRanksAskedFor(t *testing.T) {
	report := contentsOf(t, "testdata/report.json")
	all := shown(t, report, 0, cli.Show{JSON: true})
	expect(t, shown(t, all, 0, cli.Show{}), "\n"+shown(t, report, 0, cli.Show{}))

	var failed struct{ Ranks []struct{ Rank int } }
	text := shown(t, contentsOf(t, "testdata/report-without-usage.json"), 0, cli.Show{JSON: true, Failed: true})
	must(t, json.Unmarshal([]byte(text), &failed))
	if len(failed.Ranks) != 1 || failed.Ranks[0].Rank != 1 {
		t.Errorf("got %s, want only rank 1", text)
	}
}

func TestAmounts(t *testing.T) {
	got := []string{
		table.Size(1), table.Size(1023 << 10), table.Size(20 << 20), table.Size(1<<63 - 1), percent(7, 8),
	}
	expect(t, strings.Join(got, " "), "0.0K 1.0M 20M 8.0E 88%")
}

func FuzzShow(f *testing.F) {
	f.Add(smallStudy().log(f))
	f.Add(contentsOf(f, "testdata/report.json"))
	f.Add(`{"version":1,"text":"","status":-1,"line":-1,"cores":-5,"pool_cores":9000000000000000000,"seconds":1e308,` +
		`"started":"9999-01-01T00:00:00Z","ended":"0002-01-01T00:00:00Z","core_seconds":1e-300,"cpu_seconds":1e308}`)
	f.Fuzz(func(t *testing.T, text string) {
		found, err := read(strings.NewReader(text))
		if err != nil {
			return
		}
		if printed := shown(t, text, 80, cli.Show{}); strings.ContainsFunc(printed, isUnprintable) {
			t.Errorf("got %q", printed)
		}

		s := newStudy(found.records)
		_, err = renderPage("log", s, s.lines)
		must(t, err)
	})
}
