package flux

import (
	"testing"
	"time"

	. "tutti/test/harness"
)

func TestTheOnlyTaskOfAJob(t *testing.T) {
	t.Parallel()
	s := NewFlux(t, 1)
	t.Run("may launch side by side", func(t *testing.T) { mayLaunchSideBySide(s.In(t)) })
	t.Run("names the time limit", func(t *testing.T) { namesTheTimeLimit(s.In(t)) })
}

func mayLaunchSideBySide(s *Shell) {
	s.Write("several", `#!/bin/sh
		for code in 1 2 3 4 5 6; do
			{ tutti sh -c "exit $code" 2>/dev/null; echo $code gave $?; } &
		done
		wait`)
	s.Run("flux run -n 1 ./several").Succeeds().
		PrintsLines("1 gave 1", "2 gave 2", "3 gave 3", "4 gave 4", "5 gave 5", "6 gave 6")
}

// With a count, it is an ordinary launch.
func namesTheTimeLimit(s *Shell) {
	s.Write("idle", "#!/bin/sh\necho job $FLUX_JOB_ID\nexec sleep 600\n")
	for _, launch := range []string{"tutti -n 2 ./idle", "tutti pool tutti -n 2 ./idle"} {
		j := FluxJob{CountingJob: CountingJob{S: s}, Submitted: time.Now()}
		running := s.Start("flux run -n 1 -c 2 " + launch)
		j.ID = running.AwaitOutput(`job (\S+)\n`, 2)[0][1]

		j.Expire()
		expectOneVerdict(running.Wait().Exits(143), outOfTime)
	}
}
