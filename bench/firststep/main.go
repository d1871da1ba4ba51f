// Command firststep runs a launcher of examples/train.py, and prints the milliseconds to the first step.
//
//	firststep launch|kill LAUNCHER [ARGUMENT...]
//
// They count from the launch, or from a SIGKILL to rank 1 after the first checkpoint.
package main

import (
	"bufio"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"
	"time"
)

// await reads up to the first line that matches a pattern, and returns the pattern's groups.
func await(lines *bufio.Scanner, pattern string) []string {
	wanted := regexp.MustCompile(pattern)
	for lines.Scan() {
		groups := wanted.FindStringSubmatch(lines.Text())
		if groups != nil {
			return groups
		}
	}
	log.Panicf("the training ended with no line that matches %q", pattern)
	return nil
}

func must(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func main() {
	if len(os.Args) < 3 || os.Args[1] != "launch" && os.Args[1] != "kill" {
		log.Fatal("usage: firststep launch|kill LAUNCHER [ARGUMENT...]")
	}

	dir, err := os.MkdirTemp("", "firststep")
	must(err)
	defer func() { _ = os.RemoveAll(dir) }()

	launcher := exec.Command(os.Args[2], os.Args[3:]...)
	launcher.Args = append(launcher.Args, "--steps", "1000000", "--checkpoint", filepath.Join(dir, "checkpoint.pt"))
	launcher.Stderr = os.Stderr
	stdout, err := launcher.StdoutPipe()
	must(err)
	lines := bufio.NewScanner(stdout)

	began := time.Now()
	must(launcher.Start())
	defer stop(launcher, lines)

	if os.Args[1] == "kill" {
		began = killARank(lines)
		await(lines, `rank 0 \(pid \d+\) begins after step [1-9]`)
	}
	await(lines, `step \d+: loss`)
	fmt.Println(time.Since(began).Milliseconds())
}

func killARank(lines *bufio.Scanner) time.Time {
	pid, err := strconv.Atoi(await(lines, `rank 1 \(pid (\d+)\)`)[1])
	must(err)
	await(lines, `step \d\d+5: loss`)

	must(syscall.Kill(pid, syscall.SIGKILL))
	return time.Now()
}

func stop(launcher *exec.Cmd, lines *bufio.Scanner) {
	_ = launcher.Process.Signal(syscall.SIGTERM) // It may have failed already.
	for lines.Scan() {
	}
	_ = launcher.Wait() // Its status is that of the signal.
}
