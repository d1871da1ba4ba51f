package singleton

import (
	"os"
	"testing"
	"time"
)

func TestEachProbeOfTheHardwareIsHeardOf(t *testing.T) {
	probes := ListenForProbes()
	defer probes.Close()

	for range 3 {
		for probes.Await(0) { // This arms it, and takes the news of other tests' programs.
		}
		_, err := os.ReadFile(cpuFolder + "/online")
		if err != nil {
			t.Fatal(err)
		}
		if !probes.Await(time.Minute) {
			t.Fatal("a probe went unnoticed")
		}
	}
}
