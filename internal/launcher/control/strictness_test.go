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
