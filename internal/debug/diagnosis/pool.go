package diagnosis

import (
	"fmt"
	"strings"
	"time"

	"tutti/internal/job/hostlist"
	"tutti/internal/job/wording"
)

// These bound the text about a pool. With stacks, it has every job that runs.
const (
	maxRunningShown  = 100
	maxWaitingShown  = 10
	maxLaunchesShown = 10
	maxCommandShown  = 60
	maxPlaceShown    = 40
)

// MaxWaitingListed bounds the waiting jobs in a Pool.
const MaxWaitingListed = 1000

// Counts are those of all of a pool's jobs, listed or not.
type Counts struct {
	Done      int `json:"done"`
	Failed    int `json:"failed"`
	Cancelled int `json:"cancelled"`
	Running   int `json:"running"`
	Waiting   int `json:"waiting"`
	// Left counts the jobs that this pool will not finish, as after a drain.
	Left int `json:"left"`
}

// Add counts other jobs in.
func (c *Counts) Add(other Counts) {
	c.Done += other.Done
	c.Failed += other.Failed
	c.Cancelled += other.Cancelled
	c.Running += other.Running
	c.Waiting += other.Waiting
	c.Left += other.Left
}

// Pool is what a pool is doing.
type Pool struct {
	Counts
	Drained   bool `json:"drained"`
	Nodes     int  `json:"nodes"`
	Cores     int  `json:"cores"`
	IdleCores int  `json:"idle_cores"`
	// Jobs are those that were asked for, by their numbers.
	Jobs []PoolJob `json:"jobs"`
}

// The usual states of a PoolJob.
const (
	Waiting = "waiting"
	Running = "running"
)

// PoolJob is a job that waits or runs, or one launch of a script.
type PoolJob struct {
	ID     string `json:"id"`
	Number int    `json:"number"`
	// Line and Attempt are 0 for a job that is no line of a file.
	Line    int `json:"line,omitempty"`
	Attempt int `json:"attempt,omitempty"`
	// Added means that it was given the pool's id.
	Added bool `json:"added,omitempty"`
	// State is waiting, running, suspended or silent, and Seconds is how long it has waited or run.
	State   string   `json:"state"`
	Seconds float64  `json:"seconds"`
	Command string   `json:"command"`
	Dir     string   `json:"dir"`
	Results string   `json:"results,omitempty"`
	Hosts   []string `json:"hosts"`

	Ranks    []RankOverview `json:"ranks"`
	Launches []PoolJob      `json:"launches,omitempty"`
	// Whereabouts is its launcher's text about its ranks, if that was asked.
	Whereabouts string `json:"-"`
}

// NewPoolJob returns one that waits.
func NewPoolJob(poolPID, number int) PoolJob {
	return PoolJob{
		ID: JobID(poolPID, number), Number: number, State: Waiting, Hosts: []string{}, Ranks: []RankOverview{},
	}
}

// Seconds gives an age as JSON has it.
func Seconds(age time.Duration) float64 { return age.Round(time.Millisecond).Seconds() }

// Text is what tutti status prints.
func (p Pool) Text(origin Origin, question Question) string {
	var text strings.Builder
	if question.Number > 0 {
		for _, j := range p.Jobs {
			text.WriteString(j.inFull())
		}
		return text.String()
	}

	var running, waiting []PoolJob
	for _, j := range p.Jobs {
		if j.State == Waiting {
			waiting = append(waiting, j)
		} else {
			running = append(running, j)
		}
	}
	if !question.Stacks {
		running = running[:min(len(running), maxRunningShown)]
	}
	waiting = waiting[:min(len(waiting), maxWaitingShown)]

	text.WriteString(p.heading(origin))
	for _, j := range running {
		text.WriteString(indented(j.inBrief(question.Stacks)))
	}
	text.WriteString(indented(andMore(p.Running-len(running), "running")))
	for _, j := range waiting {
		text.WriteString(indented(j.inBrief(false)))
	}
	text.WriteString(indented(andMore(p.Waiting-len(waiting), "waiting")))
	return text.String()
}

func (p Pool) heading(origin Origin) string {
	text := fmt.Sprintf("pool %d: %d running, %d waiting, %d of %s idle on %s\n", origin.PID, p.Running, p.Waiting,
		p.IdleCores, wording.Count(p.Cores, "core"), wording.Count(p.Nodes, "node"))

	text += fmt.Sprintf("  %d done, %d failed", p.Done, p.Failed)
	if p.Cancelled > 0 {
		text += fmt.Sprintf(", %d cancelled", p.Cancelled)
	}
	if p.Left > 0 {
		text += fmt.Sprintf(", %d left to run", p.Left)
	}
	if p.Drained {
		text += "; drained, so no more jobs start"
	}
	text += "\n"

	if origin.Job != "" {
		text += fmt.Sprintf("  in %s job %s on %s; on other machines, write %[2]s for %[4]d\n",
			origin.Scheduler, origin.Job, origin.Host, origin.PID)
	}
	return text
}

func andMore(count int, state string) string {
	if count <= 0 {
		return ""
	}
	return fmt.Sprintf("and %d more %s\n", count, state)
}

func (j PoolJob) inBrief(withRanks bool) string {
	return j.row(j.name(), withRanks) + j.launches(withRanks)
}

func (j PoolJob) inFull() string {
	text := fmt.Sprintf("%s %s: %s\n", j.name(), j.progress(), wording.Shorten(wording.Show(j.Command)))
	text += "  directory: " + wording.Show(j.Dir) + "\n"
	if j.Results != "" {
		text += "  results: " + wording.Show(j.Results) + "\n"
	}
	return text + j.ranks() + j.launches(true)
}

func (j PoolJob) row(name string, withRanks bool) string {
	dir, command := lastPart(wording.Show(j.Dir), maxPlaceShown), wording.Cut(wording.Show(j.Command), maxCommandShown)
	text := fmt.Sprintf("%s %s in %s: %s\n", name, j.progress(), dir, command)
	if withRanks {
		text += j.ranks()
	}
	return text
}

func (j PoolJob) launches(withRanks bool) string {
	var text strings.Builder
	left := 0
	for i, launch := range j.Launches {
		if i < maxLaunchesShown || withRanks && launch.State != Waiting {
			text.WriteString(launch.row("a launch", withRanks))
		} else {
			left++
		}
	}
	return indented(text.String() + andMore(left, "of its launches"))
}

func (j PoolJob) name() string {
	switch {
	case j.Attempt > 1:
		return fmt.Sprintf("job %s (line %d, attempt %d)", j.ID, j.Line, j.Attempt)
	case j.Line > 0:
		return fmt.Sprintf("job %s (line %d)", j.ID, j.Line)
	case j.Added:
		return fmt.Sprintf("job %s (added)", j.ID)
	}
	return "job " + j.ID
}

func (j PoolJob) progress() string {
	age := time.Duration(j.Seconds * float64(time.Second)).Round(time.Second)
	switch {
	case j.State == Waiting:
		return fmt.Sprintf("has waited for %v", age)
	case len(j.Hosts) == 0:
		return fmt.Sprintf("has run for %v", age)
	}
	return fmt.Sprintf("has run on %s for %v", wording.Cut(hostlist.Fold(j.Hosts), maxPlaceShown), age)
}

// ranks indents the headings of the launcher's text too, so that all of it stands below the job.
func (j PoolJob) ranks() string {
	if j.Whereabouts == "" {
		return ""
	}
	places, stacks, hasStacks := strings.Cut(j.Whereabouts, "\nstacks:\n")
	if !hasStacks {
		return places
	}
	return places + "\n" + indented("stacks:\n"+stacks)
}

func indented(text string) string {
	var all strings.Builder
	for line := range strings.Lines(text) {
		all.WriteString("  " + line)
	}
	return all.String()
}

// lastPart is wording.Cut for a path, whose end says the most.
func lastPart(text string, most int) string {
	const ellipsis = "..."
	letters := []rune(text)
	if len(letters) <= most {
		return text
	}
	return ellipsis + string(letters[len(letters)-most+len(ellipsis):])
}
