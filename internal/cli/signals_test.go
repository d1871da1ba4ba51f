package cli

import (
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"tutti/internal/signals"
)

func TestForwardedSignalsHaveManySpellings(t *testing.T) {
	command, err := parse("--forward-signals term,SIGUSR1,28,RTMIN+1,sigrtmax a")
	want := []syscall.Signal{syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGWINCH, 35, 64}
	if err != nil || !slices.Equal(command.Signals.ForwardOnly, want) {
		t.Errorf("got %v, %v", command.Signals.ForwardOnly, err)
	}

	command, err = parse("--forward-signals none a", "TUTTI_FORWARD_SIGNALS=TERM")
	if err != nil || !signals.Ends(command.Signals, syscall.SIGTERM) {
		t.Errorf("got %+v, %v", command.Signals, err)
	}
}

func TestSignalsThatCannotBeForwardedAreNamed(t *testing.T) {
	for list, want := range map[string]string{
		"TERM,,HUP": `"" is not a signal`, "TREM": `"TREM" is not a signal`, "65": `"65" is not a signal`,
		"0": `"0" is not a signal`, "KILL": "SIGKILL cannot be passed on", "URG": "only when Slurm sends it",
	} {
		_, err := parse("--forward-signals " + list + " a")
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", list, err)
		}
	}
}

func TestOnlyAGivenGraceIsStated(t *testing.T) {
	byDefault, _ := parse("a")
	byFlag, _ := parse("--grace 10 a")
	byVariable, _ := parse("a", "TUTTI_GRACE=10")
	if byDefault.Signals.GraceStated || !byFlag.Signals.GraceStated || !byVariable.Signals.GraceStated {
		t.Errorf("got %+v, %+v and %+v", byDefault.Signals, byFlag.Signals, byVariable.Signals)
	}
}

func TestANameAndItsNumberAreOneSignal(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		signal := syscall.Signal(rapid.IntRange(1, 31).Draw(t, "signal"))
		name := strings.TrimPrefix(unix.SignalName(signal), rapid.SampledFrom([]string{"", "SIG"}).Draw(t, "cut"))
		for _, word := range []string{name, strings.ToLower(name), strconv.Itoa(int(signal))} {
			if signalNamed(word) != signal {
				t.Fatalf("%q is %v", word, signalNamed(word))
			}
		}
	})
}

func FuzzSignalList(f *testing.F) {
	f.Add("TERM, sigusr1,RTMIN+3,28")
	f.Fuzz(func(t *testing.T, text string) {
		list, _ := signalList(text)
		for _, signal := range list {
			if signal < 1 || signal > lastRealTime || !canBePassedOn(signal) {
				t.Fatalf("accepted %d", signal)
			}
		}
	})
}
