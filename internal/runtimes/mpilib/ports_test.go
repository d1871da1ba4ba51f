package mpilib

import (
	"strings"
	"testing"

	"tutti/internal/job"
)

func TestRendezvous(t *testing.T) {
	for key, want := range map[string]string{
		"12.0:345:accept":         "12.0:345",
		"12.0:345:nextcid:send:0": "12.0:345",
		"12.0:345":                "",
		"ocean":                   "",
	} {
		port, isOne := Rendezvous(key)
		if port != want || isOne != (want != "") {
			t.Errorf("%s: got %q, %v", key, port, isOne)
		}
	}
}

// The one-at-a-time hash of "a" is 0xca2e9442, which is 3392050242.
func TestOwner(t *testing.T) {
	for _, c := range []struct {
		text, name string
		want       Library
	}{
		{"3392050242.0:7", "a", OpenMPI4},
		{"3392017474.0:7", "a", OpenMPI4},   // less the reserved bit
		{"1584136195.0:7", "a@3", OpenMPI5}, // 0x5e6c0003
		{"1584136195.0:7", "a@4", Unknown},
		{"a@3.0", "a@3", OpenMPI5},
		{"b@3.0", "a@3", Unknown},
	} {
		got := Owner(c.text, c.name)
		if got != c.want {
			t.Errorf("%s of %s: got %v, want %v", c.text, c.name, got, c.want)
		}
	}
}

func TestJobsShareTheirFamilyOnlyWithinALaunch(t *testing.T) {
	namer := NewNamer()
	family, first, _ := strings.Cut(namer.Name(job.First), "@")
	sameFamily, second, _ := strings.Cut(namer.Name(job.First+1), "@")
	otherFamily, _, _ := strings.Cut(NewNamer().Name(job.First), "@")
	if family != sameFamily || first == second || family == otherFamily {
		t.Errorf("got %s@%s, %s@%s and %s", family, first, sameFamily, second, otherFamily)
	}
}
