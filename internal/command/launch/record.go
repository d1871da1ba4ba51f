package launch

import (
	"os"

	"tutti/internal/command/schedulers"
	"tutti/internal/job"
	"tutti/internal/launcher/verdict"
)

// Record leaves a verdict that has been printed with the scheduler too, if that keeps any.
func Record(text string) { schedulers.All().Record(os.Environ(), text) }

// RecordError does so for an error that ends this process, if there is one.
func RecordError(err error) {
	if err != nil {
		Record(verdict.Format(0, job.AsFailure(err).Lines()...))
	}
}
