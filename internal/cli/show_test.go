package cli

import (
	"strings"
	"testing"
)

func TestShowTakesFlagsOnEitherSideOfItsFile(t *testing.T) {
	for args, want := range map[string]Show{
		"log":                       {File: "log"},
		"-":                         {File: "-"},
		"--failed log -json":        {File: "log", Failed: true, JSON: true},
		"log --html a.html":         {File: "log", HTML: "a.html"},
		"-html=a=b.html log":        {File: "log", HTML: "a=b.html"},
		"--html a.html -- --failed": {File: "--failed", HTML: "a.html"},
		"-h":                        {Help: true},
	} {
		got, err := ParseShow(strings.Fields(args))
		if got != want || err != nil {
			t.Errorf("%s: got %+v, %v", args, got, err)
		}
	}
}

func TestShowRefusesWhatItCannotDo(t *testing.T) {
	for args, want := range map[string]string{
		"":                    "needs a pool's log or a report",
		"--html log":          "needs a pool's log or a report",
		"a b":                 "takes one file, and b is a second",
		"log --html":          "--html needs the name",
		"log --html=":         "--html needs the name",
		"log --html --failed": "--html needs the name",
		"log --json --html a": "do not go together",
		"log --failed=no":     "does not take --failed=no",
		"-n 4":                "does not take -n",
	} {
		_, err := ParseShow(strings.Fields(args))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", args, err)
		}
	}
}
