package bootstrap

import (
	"bufio"
	"errors"
	"io"
	"strings"
	"testing"
)

func TestReportsAreFoundInNoiseOfAnyLength(t *testing.T) {
	first, second := Report{"n1", SaysMissing, "Linux  x86_64"}, Report{AnyNode, SaysShell, ""}
	stream := "Welcome\n" + strings.Repeat("x", 100_000) + first.String() +
		"prompt> @@tutti@@ - shell\r\n" + "@@tutti@@ n1 agent unfinished"
	reader := bufio.NewReader(strings.NewReader(stream))

	for _, want := range []Report{first, second} {
		got, err := Next(reader)
		if err != nil || got != want {
			t.Errorf("got %+v, %v, want %+v", got, err, want)
		}
	}
	got, err := Next(reader)
	if !errors.Is(err, io.EOF) {
		t.Errorf("an unfinished line gave %+v, %v", got, err)
	}
}

func TestANodesFirstFateCounts(t *testing.T) {
	lines := []string{
		"fate is no report", "@@tutti@@ n3 error no fate",
		"@@tutti@@ n1 fate one", "@@tutti@@ n2 fate two", "@@tutti@@ n2 fate three",
	}
	for node, want := range map[string]string{AnyNode: "one", "n1": "one", "n2": "two", "n3": ""} {
		got := FateIn(lines, node)
		if got != want {
			t.Errorf("%s: got %q, want %q", node, got, want)
		}
	}
}

func TestAFateIsPartedFromWhatLibrariesPrinted(t *testing.T) {
	fate, rest := SplitFate("before\n" + Report{"n1", SaysFate, "it fell"}.String() + "after")
	if fate != "it fell" || rest != "before\nafter" {
		t.Errorf("got %q and %q", fate, rest)
	}
}
