package control_test

import (
	"testing"
	"time"

	"tutti/internal/job"
	"tutti/internal/launcher/control"
)

func TestASchedulersRulesForStopping(t *testing.T) {
	const first = "rank 1 on a exited with status 3 (app)"
	check(t, control.Config{Strictness: job.Strictness{AfterFinalize: true}}, []transcript{
		{"a failure after MPI_Finalize", "1 joins, 1 finalizes, 1 exits 3, 0 dies 15, 2 dies 15",
			"SIGTERM@0 exit@0", 3, first + "|stopped the other 2 ranks"},
	})
	check(t, control.Config{Strictness: job.Strictness{SparesOutsiders: true}}, []transcript{
		{"a failure outside MPI", "1 exits 3, wait 9000, 0 exits, 2 exits", "exit@9000", 3, first},
		{"a failure inside MPI", "1 joins, 1 exits 3, 0 dies 15, 2 dies 15",
			"SIGTERM@0 exit@0", 3, first + "|stopped the other 2 ranks"},
	})
	check(t, control.Config{Strictness: job.Strictness{KillDelay: 30 * time.Second, KillsOnAbort: true}}, []transcript{
		{"ranks that save their work", "1 exits 3, wait 9000, 0 exits, 2 exits",
			"SIGTERM@0 exit@9000", 3, first + "|stopped the other 2 ranks"},
		{"an abort", "1 joins, 1 aborts 3, 1 dies 9, 0 dies 9, 2 dies 9",
			"SIGKILL@0 exit@0", 3, "rank 1 on a called MPI_Abort with code 3 (app)|stopped the other 2 ranks"},
	})
	check(t, control.Config{Strictness: job.Strictness{SparesUnfinalized: true}}, []transcript{
		{"no MPI_Finalize", "0 joins, 1 joins, 2 joins, 1 exits, wait 9000, 0 exits, 2 exits", "exit@9000", 0, ""},
	})
}

func TestASchedulersCountdowns(t *testing.T) {
	const first, stopped = "rank 1 on a exited with status 3 (app)", "|stopped the other 2 ranks"
	const joined = "0 joins, 1 joins, 2 joins, "
	pmi2 := job.Strictness{SparesInsiders: true, SparesUnfinalized: true, KillsOnAbort: true, AbsenceDelay: time.Hour}
	check(t, control.Config{Strictness: pmi2}, []transcript{
		{"a failure inside MPI", joined + "1 exits 3, wait 9000, 0 exits, 2 exits", "exit@9000", 3, first},
		{"an abort after it", joined + "1 exits 3, 0 reacts 5, 0 dies 9, 2 dies 9", "SIGKILL@0 exit@0", 3, first + stopped},
		{"an absent rank", "0 joins, 1 exits, wait 9000, 0 exits, 2 exits", "exit@9000", 0, ""},
	})

	pmix := job.Strictness{SparesInsiders: true, SparesUnfinalized: true, LossDelay: time.Second}
	check(t, control.Config{Strictness: pmix}, []transcript{
		{"a loss beside a rank", joined + "1 exits 3, wait 1000, 0 dies 9, 2 dies 9",
			"SIGKILL@1000 exit@1000", 3, first + stopped},
		{"a node whose ranks all leave", joined + "1 exits, wait 900, 0 exits, wait 8100, 2 exits", "exit@9000", 0, ""},
	})

	check(t, control.Config{Strictness: job.Strictness{ExitWait: 5 * time.Second}}, []transcript{
		{"ranks that end in time", "1 exits, wait 4000, 0 exits, 2 exits", "exit@4000", 0, ""},
		{"the time counts from the first", "1 exits, wait 4000, 0 exits, wait 1000, 2 dies 9",
			"SIGKILL@5000 exit@5000", job.StatusTimeLimit,
			"rank 1 on a ended 5s before the others, the most that --wait or WaitTime allows (app)|stopped the other rank"},
	})
}
