package nodes

import (
	"fmt"
	"testing"

	. "tutti/test/harness"
)

func TestStepOutlivesSignalsThatItsRanksCatch(t *testing.T) {
	t.Parallel()
	s := NewCluster(t, 2)
	s.On("n2").Run("mount --bind /bin/bash $(realpath /bin/sh)").Succeeds() // as on Red Hat
	s.Write("app", "#!/bin/sh\nfor s in 10 12 40; do trap \"echo got $s\" $s; done\necho ready; until [ -e go ]; do sleep .05; done 2>/dev/null\n")
	job := s.Start(Salloc.Tutti(2, "-ppn 1 -n 2 ./app"))
	job.AwaitOutput("ready", 2)
	for _, signal := range []int{10, 12, 40} {
		s.Run("scancel --signal=%d $(squeue -h -t running -o %%i).0", signal).Succeeds()
		job.AwaitOutput(fmt.Sprint("got ", signal), 2)
	}
	s.Run("touch go")
	job.Wait().Exits(0).Says()
}
