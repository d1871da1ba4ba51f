package flux

import (
	"testing"

	. "tutti/test/harness"
)

// TestFluxHasTheFaultsThatTuttiAvoids is the control of the other tests: without tutti, the stand-in must go wrong as
// the real Flux does.
func TestFluxHasTheFaultsThatTuttiAvoids(t *testing.T) {
	t.Parallel()
	s := NewFlux(t, 2)
	s.Write("script", `#!/bin/bash
		CUDA_VISIBLE_DEVICES=callers flux exec --rank=1 sh -c 'echo $(hostname) has the $CUDA_VISIBLE_DEVICES GPUs'
		flux exec --rank=1 printf 'cut\0 off'; echo

		mkfifo told; flux exec --rank=1 sh -c 'trap "echo warned >warned" TERM HUP; echo early; echo $$ >&2; sleep 600' \
			>buffered 2>told &
		read -r pid <told; kill -KILL $!
		while kill -0 $pid; do sleep 0.02; done 2>/dev/null
		cat buffered warned 2>/dev/null

		ssh n2 true 2>/dev/null || echo no ssh
	`)
	s.Run("flux alloc -N 2 -n 2 -g 1 ./script").Exits(0).Prints("n2 has the callers GPUs\ncut\nno ssh\n")

	j := FluxBatch(s, "-N 1 -n 1", `trap 'echo ALRM' ALRM; trap 'echo TERM' TERM; trap 'echo HUP; hung=up' HUP; : >ready
		while [ -z "$hung" ]; do sleep 0.02; done`)
	Await(t, "the script", func() bool { return s.Run("test -e %s/ready", j.Dir).Status == 0 })
	j.Expire()
	j.Finish().PrintsLines("ALRM", "HUP")
}
