package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// submit gives each chunk a node of its own, from n1 on, and starts the job at once.
func submit(args []string) {
	folder, err := os.MkdirTemp(filepath.Join(home, "jobs"), "*.head")
	check(err)
	check(os.Mkdir(filepath.Join(folder, "sessions"), 0o755))
	job := record{ID: filepath.Base(folder), CPUs: map[string]int{}, Began: time.Now()}

	flag.Bool("f", false, "")
	flag.String("S", "", "")
	flag.String("j", "", "")
	flag.StringVar(&job.Output, "o", "", "")
	flag.Func("l", "", job.request)
	check(flag.CommandLine.Parse(args))
	job.Script = flag.Arg(0)

	text, err := json.Marshal(job)
	check(err)
	note(job.ID, "record", string(text))
	check(os.WriteFile(job.nodeFile(), []byte(strings.Join(job.Lines, "\n")+"\n"), 0o444))
	ask(job.Lines[0], request{Job: job.ID})
	fmt.Println(job.ID)
}

// request takes select, and walltime in seconds.
func (r *record) request(resource string) (err error) {
	name, value, _ := strings.Cut(resource, "=")
	if name == "walltime" {
		r.Walltime, err = time.ParseDuration(value + "s")
	}
	if name != "select" {
		return err
	}

	for chunk := range strings.SplitSeq(value, "+") {
		count, cpus, ranks := 0, 0, 1
		_, _ = fmt.Sscanf(chunk, "%d:ncpus=%d:mpiprocs=%d", &count, &cpus, &ranks) // The last may be left out.
		for range count {
			node := fmt.Sprint("n", len(r.CPUs)+1)
			r.CPUs[node] = cpus
			r.Lines = append(r.Lines, slices.Repeat([]string{node}, ranks)...)
		}
	}
	return nil
}

// describe answers qstat -f and qstat -Q -f.
func describe(args []string) {
	if args[0] == "-Q" {
		fmt.Printf("Queue: workq\n    kill_delay = %.0f\n", killDelay.Seconds())
		return
	}

	job := load(args[len(args)-1])
	state, comment := "R", "Job run on its nod\n\tes"
	if isNoted(job.ID, "done") {
		state = "F"
	}
	if isNoted(job.ID, "deleted") {
		comment += " and termin\n\tated by tester@head"
	}
	clock := func(d time.Duration) string { return time.Time{}.Add(d).Format(time.TimeOnly) }

	fmt.Printf("Job Id: %s\n    job_state = %s\n    queue = workq\n    substate = 42\n", job.ID, state)
	fmt.Printf("    resources_used.cput = %s\n", clock(cpuTime(sessionsOf(job.ID, "*"))))
	fmt.Printf("    stime = %s\n    comment = %s\n", job.Began.Local().Format(time.ANSIC), comment)
	if job.Walltime > 0 {
		fmt.Printf("    Resource_List.walltime = %s\n", clock(job.Walltime))
	}
}

// startByName finds the host's line in the caller's PBS_NODEFILE, and starts on the node of that line in the job's own.
func startByName(host string, argv []string) int {
	line := slices.Index(linesOf(os.Getenv("PBS_NODEFILE")), host)
	if line < 0 {
		check(fmt.Errorf("host %q is not a node in the job", host))
	}
	return startTask(line, argv) % 256
}

func startByIndex(index string, argv []string) {
	line, err := strconv.Atoi(index)
	check(err)
	status := startTask(line, argv)
	if status != 0 {
		fmt.Printf("%s: task 0x00000000 exit status %d\n", os.Args[0], status)
	}
}

func startTask(line int, argv []string) int {
	if os.Getenv("PBS_TASKNUM") == "" {
		check(errors.New("not executing under PBS"))
	}
	job := load(os.Getenv("PBS_JOBID"))
	return ask(job.Lines[line], request{Job: job.ID, Argv: argv})
}

func attach(id, process string) {
	pid, err := strconv.Atoi(process)
	check(err)
	session, err := unix.Getsid(pid)
	check(err)
	noteSession(id, session)
}
