package place

import (
	"strings"
	"testing"

	"tutti/internal/job"
)

func TestEachNodeCountsItsOwnDevices(t *testing.T) {
	nodes := append(withGPUs(), cluster("b")...)
	spec := func(devices job.Devices) job.Spec {
		return ranks(0, job.Policy{PerNode: 1, PerDevice: devices})
	}

	expectSeats(t, spec(job.EachCPU), nodes, "a0 a1 a2 a3 b0 b1 b2 b3")
	expectSeats(t, spec(job.EachGPUOrCPU), nodes, "a0-1 a2-3 b0 b1 b2 b3")
	expectSeats(t, spec(job.EachGPU), nodes[:1], "a0-1 a2-3")

	_, err := Plan(spec(job.EachGPU), nodes)
	if err == nil || !strings.Contains(err.Error(), "no GPU on b") {
		t.Errorf("got %v, want the node without GPUs named", err)
	}
}
