package rankcmd

import (
	"fmt"

	"tutti/internal/job"
	"tutti/internal/runtimes/framework"
	"tutti/internal/tree/output"
)

// forMPI skips a step where tutti stands in for torchrun, which serves no MPI and leaves Slurm's variables alone.
func forMPI(step func(*builder) error) func(*builder) error {
	return func(b *builder) error {
		if b.node.Setup.Settings.Torchrun != nil {
			return nil
		}
		return step(b)
	}
}

func addTorchrun(b *builder) error {
	settings := b.node.Setup.Settings.Torchrun
	if settings == nil {
		return nil
	}

	own := b.rank.identity().Variables().Only(job.Names("TUTTI_*"))
	b.Env = b.Env.With(own, framework.TorchrunVariables(*settings, b.errorFile(), len(b.rank.Seats), b.recipe.Env))
	return nil
}

func fillInLocalRank(b *builder) error {
	if b.node.Setup.Settings.Torchrun != nil {
		b.Argv = framework.TorchrunArguments(b.Argv, b.rank.Local)
	}
	return nil
}

// errorFile is where PyTorch's @record is to write an exception. That is beside the rank's logs, unless there are
// none or this node cannot have their folder. The verdict has the exception in any case.
func (b *builder) errorFile() string {
	logs, group := b.node.Setup.Settings.Torchrun.Logs, b.rank.Group()
	if logs.Dir != "" {
		seat := framework.LogSeat{Attempt: group.Restarts, Group: group.Index, Local: b.rank.Local}
		folder, err := output.MakeLogFolder(logs, seat)
		if err == nil {
			return folder + "/error.json"
		}
	}
	return fmt.Sprintf("%s/error.%d.json", b.node.Directory(), b.rank.Local)
}
