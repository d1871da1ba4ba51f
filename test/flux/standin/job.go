package main

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"tutti/internal/job"
)

// fluxJob is a folder in its instance's, with a jobspec and an eventlog.
type fluxJob struct {
	Dir string
	// Ranks are those of the brokers of Nodes.
	Ranks []int
	Nodes []node
	// Command runs TasksPerNode times on each node.
	Command      request
	TasksPerNode int
	// Taskmap is "cyclic", or else the tasks are in blocks. Options are those of -o, as name=value.
	Taskmap string
	Options job.Env
	// NodeEnv holds variables in which {{node.id}} stands for the node's index.
	NodeEnv job.Env
	// Stdout and Stderr are the files of a job that no client is attached to.
	Stdout, Stderr string

	Started time.Time
	// Limit is 0 if there is none.
	Limit time.Duration
}

// event is a line of an eventlog.
type event struct {
	Name    string `json:"name"`
	Context struct {
		Type     string `json:"type,omitempty"`
		Severity int    `json:"severity"`
	} `json:"context"`
}

func (j fluxJob) id() string { return filepath.Base(j.Dir) }

func (j fluxJob) save() { store(j.Dir+"/jobspec", j) }

func loadJob(dir string) (j fluxJob) {
	load(dir+"/jobspec", &j)
	return j
}

func findJob(id string) fluxJob {
	in, _ := connect()
	return loadJob(in.Dir + "/" + id)
}

// liveJobs lists those that still hold their cores.
func (in instance) liveJobs() (jobs []fluxJob) {
	paths, _ := filepath.Glob(in.Dir + "/f*/jobspec")
	for _, path := range paths {
		if j := loadJob(filepath.Dir(path)); !j.has("clean") {
			jobs = append(jobs, j)
		}
	}
	return jobs
}

func (in instance) cancelAll() {
	for _, j := range in.liveJobs() {
		j.post("exception", "cancel")
	}
	await(func() bool { return len(in.liveJobs()) == 0 })
}

// post adds an event. Only an exception has a kind.
func (j fluxJob) post(name, kind string) {
	file, err := os.OpenFile(j.Dir+"/eventlog", os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	must(err)
	defer file.Close()
	e := event{Name: name}
	e.Context.Type = kind
	must(json.NewEncoder(file).Encode(e))
}

func (j fluxJob) read(key string) string {
	text, _ := os.ReadFile(j.Dir + "/" + key)
	return string(text)
}

func (j fluxJob) has(name string) bool {
	return strings.Contains(j.read("eventlog"), fmt.Sprintf(`"name":%q`, name))
}

// secondsLeft rounds any rest of the last second up.
func (j fluxJob) secondsLeft() int64 {
	left := time.Until(j.Started.Add(j.Limit))
	switch {
	case j.Limit == 0:
		return math.MaxUint32
	case left <= 0:
		return 0
	}
	return max(1, int64(left.Seconds()))
}

func cancel(args []string) int {
	findJob(args[0]).post("exception", "cancel")
	return 0
}

// update sets a job's time limit.
func update(args []string) int {
	j := findJob(args[0])
	limit, err := time.ParseDuration(option(args, "duration="))
	must(err)
	if time.Since(j.Started) > limit {
		fail("requested duration places job expiration in the past")
	}
	j.Limit = limit
	j.save()
	return 0
}

// jobCommands are the subcommands of flux job. They get its arguments without the flags.
var jobCommands = map[string]func(args []string){
	"eventlog": func(args []string) { fmt.Print(findJob(args[0]).read("eventlog")) },
	"info":     func(args []string) { fmt.Println(findJob(args[0]).read(args[1])) },
	"kill":     killJob,
	"taskmap":  taskmap,
	"timeleft": timeLeft,
	"wait-event": func(args []string) {
		j := findJob(args[0])
		await(func() bool { return j.has(args[1]) })
	},
}

func jobCommand(args []string) int {
	words := slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return strings.HasPrefix(arg, "-") })
	if len(words) == 0 || jobCommands[words[0]] == nil {
		fail("the stand-in has no subcommand for job %q", args)
	}
	jobCommands[words[0]](words[1:])
	return 0
}

// timeLeft is by default that of the job which the instance is.
func timeLeft(args []string) {
	in, _ := connect()
	switch {
	case len(args) > 0:
		fmt.Println(findJob(args[0]).secondsLeft())
	case in.Job != "":
		fmt.Println(loadJob(in.Dir).secondsLeft())
	default:
		fmt.Println(fluxJob{}.secondsLeft())
	}
}
