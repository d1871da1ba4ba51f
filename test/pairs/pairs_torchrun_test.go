package pairs

import (
	"encoding/json"
	"fmt"
	"strings"
	"syscall"
	"testing"

	"tutti/internal/job"
	. "tutti/test/harness"
)

// torchRank fails once. It then reads its input, and waits for a signal if it is to get one. The failure comes when
// both ranks run, so that each has a log.
const torchRank = `#!/bin/sh
if [ $TORCHELASTIC_RESTART_COUNT = 0 ]; then
	[ $RANK = 1 ] || { : >started; exec sleep 9999; }
	until [ -e started ]; do sleep 0.05; done
	exit 7
fi
trap 'echo rank $RANK saved; exit' TERM USR1
echo "rank $RANK of $WORLD_SIZE is $1 as $ROLE_NAME in [${APPTAINER_NAME-}] at $MASTER_PORT and read $(wc -l)"
while [ $2 != 0 ]; do sleep 0.1; done
`

// torchCell has torchrun's dialect, which serves no MPI and so cannot run the other cells' program. Every cell has
// a restart, input, logs, a chosen port and a report.
type torchCell struct {
	// launch has a place for the words of a launch, which the file jobs holds too.
	launch    string
	contained bool
	signal    syscall.Signal
}

func TestTorchrunsDialectComposes(t *testing.T) {
	t.Parallel()
	const alone, inAPool, ofAFile = "tutti %s", "tutti pool tutti %s", "tutti pool --jobs jobs # %s"
	s := NewCluster(t, 1, "TESTCLUSTER_CPUS=2").ForTester().WithImage()
	for i, c := range []torchCell{
		{alone, false, syscall.SIGUSR1}, {alone, true, syscall.SIGTERM},
		{inAPool, true, 0}, {inAPool, false, syscall.SIGTERM},
		{ofAFile, true, 0}, {ofAFile, false, syscall.SIGTERM},
	} {
		t.Run(fmt.Sprint(i), func(t *testing.T) { c.try(s.In(t)) })
	}
}

func (c torchCell) try(s *Shell) {
	const port = 29517
	wrapper, image, lines, status := "", "", 3, 0
	if c.contained {
		wrapper, image = "apptainer exec --cleanenv image", "image"
	}
	if strings.Contains(c.launch, "--jobs") {
		lines = 0
	}

	const form = "--nproc_per_node 2 --master_port %d --role r --max-restarts 1 --signals-to-handle SIGUSR1 " +
		"--log-dir logs --tee 1 --report r.json --no-python %s ./rank '${local_rank}' %d"
	words := fmt.Sprintf(form, port, wrapper, c.signal)
	s.Write("rank", torchRank)
	s.Write("jobs", words)
	running := s.Start("rm -rf logs started r.json; seq 3 >input; echo $$ >pid; exec <input "+c.launch, words)
	if c.signal != 0 {
		running.AwaitOutput("and read", 2)
		s.Run("kill -%d $(cat pid)", c.signal).Succeeds()
		status = job.StatusSignal + int(c.signal)
	}

	result := running.Wait().Exits(status).Mentions("rank 1 .* status 7 .*; restart 1 of 1$")
	for rank, read := range []int{lines, 0} {
		said := fmt.Sprintf(`rank %d of 2 is %[1]d as r in \[%s\] at %d and read %d$`, rank, image, port, read)
		result.Shows(fmt.Sprintf(`^\[r%d\]:%s`, rank, said))
		log := s.Run("cat logs/*/attempt_1/%d/stdout.log", rank).Shows("^" + said)
		if c.signal != 0 {
			log.Shows("saved$")
		}
	}

	var report struct {
		Status   int
		Attempts []struct{}
	}
	Must(s.T, json.Unmarshal([]byte(s.Run("cat r.json").Stdout), &report))
	result.Check(report.Status == status && len(report.Attempts) == 2, "two attempts in the report %+v", report)
}
