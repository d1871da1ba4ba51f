// Command compare runs tutti and a peer in turn, and prints the rows of a Markdown table. scripts/bench prepares for it.
package main

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// row is one comparison. Commands are split at spaces.
type row struct {
	work, ours, theirs string
	runs               int
	env                []string
	// output, if set, is how many bytes a run must print. timesItself means that it prints its own figure.
	output      int
	timesItself bool
}

type counter struct {
	bytes int
	first []byte
}

func (c *counter) Write(p []byte) (int, error) {
	if c.bytes += len(p); c.first == nil {
		c.first = bytes.Clone(p)
	}
	return len(p), nil
}

// measure returns a run's milliseconds, or the time that it printed. A run that fails ends the benchmark.
func (r row) measure(command string) float64 {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	defer cancel()
	argv := strings.Fields(command)
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	var out counter
	var complaints bytes.Buffer
	cmd.Env = slices.Concat(os.Environ(), r.env, []string{"OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1"})
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &out, &complaints, time.Second
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	// Hydra can die of SIGPIPE when it passes the end of stdin to a rank that has already gone, so stdin stays open.
	_, err := cmd.StdinPipe()
	began := time.Now()
	if err == nil {
		err = cmd.Run()
	}
	took := time.Since(began).Seconds() * 1000
	if r.timesItself && err == nil {
		took, err = strconv.ParseFloat(strings.TrimSpace(string(out.first)), 64)
	}
	if err != nil || r.output > 0 && out.bytes != r.output {
		log.Panicf("%s: %v, after %d bytes of output\n%s", command, err, out.bytes, &complaints)
	}
	return took
}

func (r row) print() {
	var times [2][]float64
	for range r.runs {
		times[0], times[1] = append(times[0], r.measure(r.ours)), append(times[1], r.measure(r.theirs))
	}
	fmt.Printf("| %s |", r.work)
	for _, t := range times {
		slices.Sort(t)
		fmt.Printf(" %s (%s-%s) |", short(t[r.runs/2]), short(t[0]), short(t[r.runs-1]))
	}
	fmt.Printf(" %.2f |\n", times[1][r.runs/2]/times[0][r.runs/2])
}

func short(value float64) string {
	if value >= 100 {
		return fmt.Sprintf("%.0f", value)
	}
	return fmt.Sprintf("%.3g", value)
}

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: compare CONDA-ENVIRONMENTS local|wide|transfer|spawns|topology|ssh|slurm16|slurm4|pool|flux|training")
	}
	for _, r := range rows(os.Args[1], os.Args[2]) {
		r.print()
	}
}
