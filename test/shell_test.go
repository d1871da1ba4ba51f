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
	s := newCluster(t, 2)
	s.on("n2").run("mount --bind /bin/bash $(realpath /bin/sh)").succeeds() // as on Red Hat
	s.write("app", "#!/bin/sh\nfor s in 10 12 40; do trap \"echo got $s\" $s; done\necho ready; until [ -e go ]; do sleep .05; done 2>/dev/null\n")
	job := s.start(salloc.tutti(2, "-ppn 1 -n 2 ./app"))
	job.awaitOutput("ready", 2)
	for _, signal := range []int{10, 12, 40} {
		s.run("scancel --signal=%d $(squeue -h -t running -o %%i).0", signal).succeeds()
		job.awaitOutput(fmt.Sprint("got ", signal), 2)
	}
	s.run("touch go")
	job.wait().exits(0).says()
}

func TestAnotherBuildAtTheSamePathIsNotUsed(t *testing.T) {
	forTransports(t, 2, func(t *testing.T, s *shell, via transport) {
		image, err := os.ReadFile(binDir + "/tutti")
		must(t, err)
		id, err := exec.Command("go", "tool", "buildid", binDir+"/tutti").Output()
		must(t, err)
		id = bytes.TrimSpace(id)
		s.write("other", string(bytes.ReplaceAll(image, id, []byte(strings.ToUpper(string(id))))))
		s.run("mkdir /run/bin; cp %s/tutti /run/bin", binDir).succeeds()
		s.on("n1").run("mkdir /run/bin; cp other /run/bin/tutti; ./other --version").succeeds()
		s.on("n2").run("mkdir /run/bin; head -c 100 other >/run/bin/tutti; chmod +x /run/bin/tutti; mount --bind /bin/bash $(realpath /bin/sh)").succeeds()
		s.run("PATH=/run/bin:$PATH; " + via.tutti(2, `sh -c 'dirname "$(readlink /proc/$PPID/exe)"' | sort -u`)).succeeds().
			prints(s.cluster.dir + "/home/.cache/tutti\n")
	})
}
