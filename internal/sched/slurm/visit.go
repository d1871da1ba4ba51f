package slurm

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"tutti/internal/job"
	"tutti/internal/job/hostlist"
	"tutti/internal/job/wording"
	"tutti/internal/start"
	"tutti/internal/start/bootstrap"
	"tutti/internal/sys/deadlines"
	"tutti/internal/sys/subprocess"
)

// FindJob returns the plain number of a job that runs, and its nodes, of which the first runs any batch script.
func (Scheduler) FindJob(ctx context.Context, config start.Config, name string) (string, []string, error) {
	const format = "--Format=JobID:|,State:|,BatchHost:|,NodeList:|"
	answer, _ := subprocess.Query(ctx, config.Processes, queryEnv(config.Env), "squeue", "--noheader", "--jobs="+name,
		format)
	if ctx.Err() != nil {
		return "", nil, context.Cause(ctx)
	}
	return runningJob(answer, name)
}

// runningJob reads squeue's answer. The number of an array stands for all its tasks, and is also that of one of them.
func runningJob(answer, name string) (id string, hosts []string, err error) {
	var fields []string
	for line := range strings.Lines(answer) {
		if found := strings.Split(line, "|"); len(found) == 5 && (fields == nil || found[0] == name) {
			fields = found
		}
	}
	if fields == nil {
		return "", nil, job.Errorf("%s is neither a tutti of yours on this machine nor a job that Slurm knows", name).
			Advise("`tutti status` lists the first, and `squeue --me` the second")
	}
	if state := fields[1]; state != "RUNNING" {
		return "", nil, job.Errorf("Slurm job %s is %s", name, wording.Show(strings.ToLower(state)))
	}

	hosts, err = hostlist.Expand(fields[3])
	if first := slices.Index(hosts, fields[2]); first > 0 {
		hosts[0], hosts[first] = hosts[first], hosts[0]
	}
	return fields[0], hosts, err
}

// Visit runs tutti with some arguments on one node of a job, and returns srun's stdio from after its report.
func (Scheduler) Visit(
	ctx context.Context, config start.Config, id, host string, args []string,
) (io.ReadWriteCloser, error) {
	const limit = 2 * time.Minute
	ctx, cancel := deadlines.WithLimit(ctx, limit)
	defer cancel()
	env := srunEnv(config.Env)
	printed, err := subprocess.Query(ctx, config.Processes, env, "srun", "--version")
	if err != nil {
		return nil, err
	}
	s := shape{job: stepJob{ID: id}, hosts: []string{host}}
	s.version, err = parseVersion(printed)
	if err != nil {
		return nil, err
	}

	scripts := bootstrap.Scripts{Binary: config.Binary, Instead: args}
	srun, err := runSrun(config.Processes, env, append(s.flags(), "--gres=none", "/bin/sh", "-c", scripts.First()))
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = srun.Close() })()

	err = awaitTutti(srun, scripts, host)
	if err == nil {
		return &visitingStep{Helper: srun}, nil
	}

	srun.End(ctx, subprocess.ExitWait)
	if _, explained := errors.AsType[*job.Failure](err); explained {
		return nil, err
	}
	return nil, job.Errorf("cannot ask on %s: %s", host, srun.LastWords())
}

// visitingStep ends by itself once srun's stdin is closed.
type visitingStep struct {
	*subprocess.Helper
	ending sync.Once
}

func (v *visitingStep) Close() error {
	v.ending.Do(func() { v.End(context.Background(), subprocess.ExitWait) })
	return nil
}

func awaitTutti(srun *subprocess.Helper, scripts bootstrap.Scripts, host string) error {
	for {
		r, err := bootstrap.Next(srun.Stdout)
		if err != nil || r.Word == bootstrap.SaysAgent {
			return err
		}
		err = scripts.Refusal(host, r)
		if err == nil {
			err = scripts.Answer(srun, r.Word)
		}
		if err != nil {
			return err
		}
	}
}
