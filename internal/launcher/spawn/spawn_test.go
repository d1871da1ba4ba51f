package spawn

import (
	"testing"

	"tutti/internal/job"
)

func TestChildrenThatDoNotFitTheBindingStayInTheCPUSet(t *testing.T) {
	l, spec := begin(t, Config{}, specOf(program(1))), specOf(program(1))
	spec.Policy = job.Policy{CPUSet: []int{1}, Map: job.Mapping{PE: 2}}

	plan, err := Place{Spec: spec, Nodes: l.nodes.all}.Plan()
	if err != nil {
		t.Fatal(err)
	}
	if seat := plan.Nodes[0].Seats[0]; !seat.Bound || seat.CPUs.String() != "1" {
		t.Errorf("got %+v, want a rank that is bound to CPU 1", seat)
	}
}
