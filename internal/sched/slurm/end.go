package slurm

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"tutti/internal/job"
	"tutti/internal/start"
	"tutti/internal/sys/subprocess"
)

// endIn gives the end that the job had when it started. Releases before 23.02 do not tell it.
func endIn(env job.Env) time.Time {
	seconds, err := strconv.ParseInt(env.Get("SLURM_JOB_END_TIME"), 10, 64)
	if err != nil || seconds <= 0 {
		return time.Time{}
	}
	return time.Unix(seconds, 0)
}

// End asks the controller, in seconds since 1970 so that no time zone matters.
func (s Scheduler) End(ctx context.Context, config start.Config) (time.Time, error) {
	env := queryEnv(firstComponent(config.Env)).With(job.Env{"SLURM_TIME_FORMAT=%s"})
	answer, err := subprocess.Query(ctx, config.Processes, env,
		"squeue", "--noheader", "--jobs="+s.found.id, "--Format=JobID:|,EndTime:|")
	if err != nil {
		return time.Time{}, err
	}
	return parseEnd(answer, s.found.id)
}

// parseEnd finds one job in squeue's answer, which may have lines for the rest of an array or a heterogeneous job.
func parseEnd(answer, id string) (time.Time, error) {
	for line := range strings.Lines(answer) {
		fields := strings.Split(line, "|")
		if len(fields) != 3 || fields[0] != id {
			continue
		}
		if fields[1] == "NONE" {
			return time.Time{}, nil
		}

		seconds, err := strconv.ParseInt(fields[1], 10, 64)
		if err != nil {
			return time.Time{}, fmt.Errorf("squeue gives the job's end as %.40q", fields[1])
		}
		return time.Unix(seconds, 0), nil
	}
	return time.Time{}, errors.New("squeue does not list the job")
}
