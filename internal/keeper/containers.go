package keeper

import (
	"context"
	"slices"
	"strings"

	"tutti/internal/container"
	"tutti/internal/helper"
	"tutti/internal/job"
	"tutti/internal/proc"
)

// Containers is how to end those that a launch has started through one runtime.
type Containers struct {
	container.Remains
	Env job.Env
}

// End returns the containers that still run. Its commands may well fail, for one that is ending by itself.
func (c Containers) End(starter proc.Starter) []string {
	run := func(argv []string) []string {
		printed, _ := helper.Query(context.Background(), starter, c.Env, argv...)
		return strings.Fields(printed)
	}

	ids := run(c.List)
	if len(ids) == 0 {
		return nil
	}
	for _, end := range c.Ends {
		run(slices.Concat(end, ids))
	}
	return run(c.Running)
}
