package console

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"tutti/internal/job"
	"tutti/internal/runtimes/mpilib"
	"tutti/internal/tree/link"
)

// reader is the user's end of a stream.
type reader struct {
	mu    sync.Mutex
	text  strings.Builder
	delay time.Duration
	err   error
}

func (r *reader) Write(data []byte) (int, error) {
	time.Sleep(r.delay)
	if r.err != nil {
		return 0, r.err
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	return r.text.Write(data)
}

// read returns all that can have arrived by now.
func (r *reader) read() string {
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.text.String()
}

// user is a console with its readers and its owner.
type user struct {
	*Console
	t              *testing.T
	stdout, stderr *reader
	events         chan Event
}

// watch runs a test on a made-up clock.
func watch(t *testing.T, config Config, test func(*user)) {
	synctest.Test(t, func(t *testing.T) {
		u := &user{t: t, stdout: &reader{}, stderr: &reader{}, events: make(chan Event, 100)}
		if config.Together {
			u.stderr = u.stdout
		}
		config.Stdout, config.Stderr, config.Hosts = u.stdout, u.stderr, []string{"n1", "n2"}
		config.Post = func(event Event) { u.events <- event }

		u.Console = New(config)
		defer u.Close()
		test(u)
	})
}

func (u *user) equal(what string, got, want any) {
	u.t.Helper()
	if !reflect.DeepEqual(got, want) {
		u.t.Errorf("%s: got %#v, want %#v", what, got, want)
	}
}

func (u *user) expect(want ...Event) {
	u.t.Helper()
	synctest.Wait()
	var got []Event
	for len(u.events) > 0 {
		got = append(got, <-u.events)
	}
	u.equal("events", got, want)
}

func rankOf(rank int) job.Proc { return job.Proc{Job: job.First, Rank: rank} }

func (u *user) put(chunk link.Chunk) { u.Put(chunk, func() {}) }

// write has a rank print something. Each rank has the node of its number.
func (u *user) write(rank int, stream job.Stream, text string) {
	u.put(link.Chunk{Proc: rankOf(rank), Node: rank, Stream: stream, Data: []byte(text)})
}

func TestASlowReaderLosesNothingAndHoldsUpNoOtherStream(t *testing.T) {
	watch(t, Config{}, func(u *user) {
		u.stdout.delay = time.Minute
		var want strings.Builder
		for i := range 3000 {
			data := fmt.Appendln(nil, "line", i)
			want.Write(data)
			// A link reuses the data as soon as it is released.
			u.Put(link.Chunk{Proc: rankOf(i % 2), Stream: job.Stdout, Data: data}, func() { clear(data) })
		}
		u.write(0, job.Stderr, "error\n")
		u.equal("stderr", u.stderr.read(), "error\n")
		u.equal("waiting", u.Waiting(), true)

		u.Drain()
		u.expect()
		u.equal("event", <-u.events, Drained{})
		u.equal("stdout is whole", u.stdout.read() == want.String(), true)
		u.equal("waiting", u.Waiting(), false)
	})
}

func TestASpawnedJobsOpenLineIsFinishedThoughTheJobIsForgotten(t *testing.T) {
	watch(t, Config{Output: job.Output{Label: "%j.%r@%h "}}, func(u *user) {
		first := link.Chunk{Proc: job.Proc{Job: 2}, Node: 1, Stream: job.Stdout, Open: true}
		rest := link.Chunk{Proc: job.Proc{Job: 2}, Node: 1, Stream: job.Stdout, Continues: true}
		written := []Event{Written{Chunk: first}, Written{Chunk: rest}}
		first.Data, rest.Data = []byte("begun"), []byte(" and ended\n")

		u.put(first)
		u.write(0, job.Stdout, "parent\n")
		u.Forget(2)
		u.put(rest)
		u.equal("stdout", u.stdout.read(), "2.0@n2 begun and ended\n1.0@n1 parent\n")
		u.expect(written...)
	})
}

func TestAnOpenLineOfALostNodeHoldsNobodyUp(t *testing.T) {
	watch(t, Config{Together: true}, func(u *user) {
		u.put(link.Chunk{Proc: job.Proc{Job: 2}, Node: 1, Stream: job.Stdout, Open: true, Data: []byte("begun")})
		u.Say("tutti: lost n2\n")
		u.Abandon(func(node int) bool { return node == 0 })
		u.equal("while its node lives", u.stdout.read(), "begun")

		u.Abandon(func(node int) bool { return node == 1 })
		u.equal("once it is lost", u.stdout.read(), "begun\ntutti: lost n2\n")
	})
}

func TestMergingMovesTheRanksStderrButNotTuttis(t *testing.T) {
	watch(t, Config{Output: job.Output{Merge: true}}, func(u *user) {
		u.write(0, job.Stderr, "rank\n")
		u.write(0, job.Stdin, "no output\n")
		u.Say("tutti\n")
		u.Flush()

		u.expect(Flushed{})
		u.equal("stdout", u.stdout.read(), "rank\n")
		u.equal("stderr", u.stderr.read(), "tutti\n")
	})
}

func TestFilesExistEvenIfEmptyAndAreCopiedOnlyOnRequest(t *testing.T) {
	for copied, stdout := range map[bool]string{false: "", true: "out\n"} {
		dir := t.TempDir()
		options := job.Output{Copy: copied}
		options.Files[job.Stdout] = filepath.Join(dir, "%h.%r")
		watch(t, Config{Output: options}, func(u *user) {
			u.Add(job.First, job.LayoutOf([]int{0, 1}))
			u.write(0, job.Stdout, "out\n")
			u.Drain()
			u.equal("event", <-u.events, Drained{})

			u.equal("stdout", u.stdout.read(), stdout)
			for name, want := range map[string]string{"n1.0": "out\n", "n2.1": ""} {
				data, err := os.ReadFile(filepath.Join(dir, name))
				u.equal("error", err, nil)
				u.equal(name, string(data), want)
			}
		})
	}
}

func TestAStreamFailsOnceAndAClosedPipeInSilence(t *testing.T) {
	for errno, want := range map[syscall.Errno]job.Failure{
		syscall.EPIPE:  {Status: 141},
		syscall.ENOSPC: {Status: 125, Message: "cannot write the job's stdout: no space left on device"},
	} {
		watch(t, Config{}, func(u *user) {
			u.stdout.err, want.Cause = errno, job.CauseOutput
			u.write(0, job.Stdout, "one\n")
			u.write(0, job.Stdout, "two\n")
			u.Print(job.Stdout, func(io.Writer) error { return errno })

			u.expect(Failed{Failure: &want})
			u.equal("waiting", u.Waiting(), false)
		})
	}
}

func TestTheProgressLineIsErasedBeforeTuttiSpeaks(t *testing.T) {
	watch(t, Config{}, func(u *user) {
		u.Progress("1 of 2")
		u.Progress("1 of 2")
		u.Say("one\n")
		u.Say("two\n")
		u.equal("stderr", u.stderr.read(), "\r\x1b[K1 of 2\r\x1b[Kone\ntwo\n")
	})
}

func TestLastWordsAreGivenOnlyOnceTheyAreBuried(t *testing.T) {
	watch(t, Config{}, func(u *user) {
		u.write(0, job.Stderr, "1\n2\n3\n")
		u.write(0, job.Stderr, "4\n5\n6\n")
		u.write(1, job.Stdout, strings.Repeat("noise\n", 9))
		u.equal("in sight", u.LastWords(rankOf(0)), []string(nil))

		u.write(0, job.Stdout, "noise\n")
		u.equal("buried", u.LastWords(rankOf(0)), []string{"2", "3", "4", "5", "6"})
		u.equal("of a rank with only stdout", u.LastWords(rankOf(1)), []string(nil))

		u.Forget(job.First)
		u.equal("forgotten", u.LastWords(rankOf(0)), []string(nil))
		u.equal("ranks kept", u.lastWords.count, 0)
	})
}

func TestLastWordsLeaveOutALineWhoseStartIsLost(t *testing.T) {
	watch(t, Config{}, func(u *user) {
		u.write(0, job.Stderr, strings.Repeat("x", 2*maxTail)+"\n")
		u.write(0, job.Stderr, "the end\n")
		u.write(1, job.Stdout, strings.Repeat("x", buriedUnder*maxTail))
		u.equal("last words", u.LastWords(rankOf(0)), []string{"the end"})
	})
}

func TestEachSymptomIsToldAtOnceOrInTheVerdictAsItNeeds(t *testing.T) {
	for _, symptom := range mpilib.Symptoms() {
		watch(t, Config{}, func(u *user) {
			u.write(1, job.Stderr, symptom.Sample+"\n")
			u.write(0, job.Stderr, symptom.Sample+"\n")

			if symptom.Refusal || symptom.Hangs {
				u.expect(Noticed{Proc: rankOf(1), Symptom: symptom})
			} else {
				u.expect()
			}
			if symptom.Refusal {
				u.equal(symptom.Sample, u.Diagnosis(nil), []string(nil))
			} else {
				u.equal(symptom.Sample, u.Diagnosis(nil), []string{symptom.Cause, symptom.Cure})
			}
		})
	}
}

func TestTheDiagnosisIsTheCauseAndNotWhatCameFirst(t *testing.T) {
	watch(t, Config{}, func(u *user) {
		u.write(0, job.Stderr, "error receiving modex\n")
		u.write(1, job.Stdout, "VNI_NOT_FOUND\n")
		u.equal("cause", u.Diagnosis(nil)[0], "the ranks are on different Slingshot VNIs")
	})
}

func TestABrokenConnectionExplainsOnlyTheEndOfTheRankThatSawIt(t *testing.T) {
	watch(t, Config{}, func(u *user) {
		u.write(1, job.Stderr, "btl_tcp: Unable to connect to the peer\n")
		u.equal("lines for that rank", len(u.Diagnosis(new(rankOf(1)))), 2)
		u.equal("lines for its peer", len(u.Diagnosis(new(rankOf(0)))), 0)
	})
}

func TestBulkOutputIsSearchedOnlyOnStderr(t *testing.T) {
	watch(t, Config{}, func(u *user) {
		bulk := strings.Repeat("x", maxScanned) + "\nVNI_NOT_FOUND\n"
		u.write(0, job.Stdout, bulk)
		u.equal("lines after stdout", len(u.Diagnosis(nil)), 0)

		u.write(0, job.Stderr, bulk)
		u.equal("lines after stderr", len(u.Diagnosis(nil)), 2)
	})
}
