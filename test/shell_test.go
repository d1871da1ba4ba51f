package test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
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

func TestAnotherBuildAtTheSamePathIsNotUsed(t *testing.T) {
	ForTransports(t, 2, func(t *testing.T, s *Shell, via Transport) {
		image, err := os.ReadFile(BinDir + "/tutti")
		Must(t, err)
		id, err := exec.Command("go", "tool", "buildid", BinDir+"/tutti").Output()
		Must(t, err)
		id = bytes.TrimSpace(id)
		s.Write("other", string(bytes.ReplaceAll(image, id, []byte(strings.ToUpper(string(id))))))
		s.Run("mkdir /run/bin; cp %s/tutti /run/bin", BinDir).Succeeds()
		s.On("n1").Run("mkdir /run/bin; cp other /run/bin/tutti; ./other --version").Succeeds()
		s.On("n2").Run("mkdir /run/bin; head -c 100 other >/run/bin/tutti; chmod +x /run/bin/tutti; mount --bind /bin/bash $(realpath /bin/sh)").Succeeds()
		s.Run("PATH=/run/bin:$PATH; " + via.Tutti(2, `sh -c 'dirname "$(readlink /proc/$PPID/exe)"' | sort -u`)).Succeeds().
			Prints(s.Cluster.Dir + "/home/.cache/tutti\n")
	})
}
