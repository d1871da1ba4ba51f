package pbs

import (
	"cmp"
	"context"
	"strconv"
	"strings"
	"time"

	"tutti/internal/job"
	"tutti/internal/start"
	"tutti/internal/sys/subprocess"
)

const (
	// defaultKillDelay is the time from SIGTERM to SIGKILL in a queue of OpenPBS that states none.
	defaultKillDelay = 10 * time.Second
	// cleanUpTime is kept of that for the verdict and the job's files. PBS counts whole seconds, and so may take one.
	cleanUpTime = 2 * time.Second
	// clockSkew is how far the server's clock may be ahead of this node's.
	clockSkew = 5 * time.Second
)

// WhyEnded asks the server. With no answer, the signal is all that is known.
func (Scheduler) WhyEnded(ctx context.Context, config start.Config) start.Reason {
	qstat, id := findSite(config.Env).command("qstat"), config.Env.Get("PBS_JOBID")
	if qstat == "" || id == "" {
		return start.OnlySignal()
	}

	ctx, cancel := context.WithTimeout(ctx, defaultKillDelay/2)
	defer cancel()
	ask := func(args ...string) (attributes, error) {
		env := config.Env.With(job.Env{"TZ=UTC0", "LC_ALL=C"})
		answer, err := subprocess.Query(ctx, config.Processes, env, append([]string{qstat}, args...)...)
		return parseAttributes(answer), err
	}

	ofJob, _ := ask("-f", "--", id)
	reason := reasonIn(ofJob, time.Now())
	if reason.Kind == job.EvictedBySignal {
		return reason
	}

	queue := ofJob["queue"]
	if _, server, named := strings.Cut(id, "."); named {
		queue += "@" + server
	}
	ofQueue, err := ask("-Q", "-f", "--", queue)
	if err == nil {
		reason.Allowance = allowance(ofJob, ofQueue)
	}
	return reason
}

// attributes are those of one job or queue.
type attributes map[string]string

// parseAttributes reads the answer of qstat -f, which goes on with a long line after a tab.
func parseAttributes(answer string) attributes {
	found := attributes{}
	for line := range strings.Lines(strings.ReplaceAll(answer, "\n\t", "")) {
		name, value, isAttribute := strings.Cut(strings.TrimSpace(line), " = ")
		if isAttribute {
			found[name] = value
		}
	}
	return found
}

// reasonIn cannot go by the job's state, which says that it runs until its processes are gone. Only the node knows of
// the time limit.
func reasonIn(ofJob attributes, now time.Time) start.Reason {
	const rerunSubstate = "60"
	began, err := time.Parse(time.ANSIC, cmp.Or(ofJob["stime"], ofJob["start_time"])) // The second is Torque's.
	limit := parseWalltime(ofJob["Resource_List.walltime"])

	switch {
	case strings.Contains(ofJob["comment"], " and terminated"):
		return start.Reason{Kind: job.EvictedByCancel, Words: "the PBS job was deleted"}
	case ofJob["substate"] == rerunSubstate:
		return start.Reason{Kind: job.EvictedByRequeue, Words: "the PBS job was requeued"}
	case err == nil && limit > 0 && now.Sub(began) >= limit-min(clockSkew, limit/2):
		return start.Reason{Kind: job.EvictedByTime, Words: "the PBS job reached its time limit"}
	}
	return start.OnlySignal()
}

// parseWalltime reads HOURS:MINUTES:SECONDS, and gives 0 for anything else.
func parseWalltime(text string) (limit time.Duration) {
	for field := range strings.SplitSeq(text, ":") {
		number, err := strconv.ParseUint(field, 10, 20)
		if err != nil {
			return 0
		}
		limit = 60*limit + time.Duration(number)*time.Second
	}
	return limit
}

// allowance gives 0 if the queue's delay is not known. Torque's default is a setting of its server.
func allowance(ofJob, ofQueue attributes) time.Duration {
	seconds, err := strconv.ParseUint(ofQueue["kill_delay"], 10, 31)
	delay := time.Duration(seconds) * time.Second
	if err != nil && ofJob["stime"] != "" {
		delay = defaultKillDelay
	}
	return delay - min(cleanUpTime, delay/2)
}
