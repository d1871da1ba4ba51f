package test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"tutti/internal/proc"
)

// sleeper starts a program that sleeps on n1 and n2, and returns the pid of n2's agent.
func sleeper(s *shell, via transport, program string) (job *running, agent int) {
	s.t.Helper()
	job = s.start(via.tutti(2, "-ppn 1 -n 2 %s 1000", program))
	await(s.t, "the rank on n2", func() bool {
		for _, entry := range s.cluster.leftovers() {
			var pid int
			if _, err := fmt.Sscanf(entry, "n2: process %d, sleep", &pid); err == nil {
				agent = parentOf(s.t, pid)
			}
		}
		return agent != 0
	})
	return job, agent
}

func TestShellKeepsOnlyAgentsOfChildlessPrograms(t *testing.T) {
	forTransports(t, 2, func(t *testing.T, s *shell, via transport) {
		s.run("mkdir setuid; cp /bin/sleep setuid; chmod u+s setuid/sleep").succeeds()
		for program, keeper := range map[string]string{"sleep": "sh", "env sleep": "tutti", "setuid/sleep": "tutti"} {
			for victim, message := range []string{"agent was killed by SIGKILL", "keeper was killed"} {
				job, agent := sleeper(s, via, program)
				if info, _ := proc.Inspect(parentOf(t, agent)); info.Name != keeper {
					t.Errorf("the agent of %s is kept by %s", program, info.Name)
				}
				must(t, syscall.Kill([]int{agent, parentOf(t, agent)}[victim], syscall.SIGKILL))
				job.wait().exits(125).mentions("^tutti: lost n2: tutti's " + message + "$")
				s.awaitNothingLeft()
			}
		}
	})
}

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
