// Command scale simulates large launches with the real placement, control, tree and wire code, over links in memory.
// The root has a process to itself, so that its time and memory can be read. A second process holds all the agents.
package main

import (
	"bytes"
	"fmt"
	"log"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"

	"tutti/internal/job/topo"
)

const ranksPerNode, fanOut = 100, 32

func machine() *topo.Topology {
	var cpus topo.Set
	for cpu := range ranksPerNode {
		cpus.Add(cpu)
	}
	return topo.Flat(cpus)
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func number(text string) int {
	n, err := strconv.Atoi(text)
	must(err)
	return n
}

func self(role string, nodes, fenceData int) *exec.Cmd {
	cmd := exec.Command("/proc/self/exe", role, strconv.Itoa(nodes), strconv.Itoa(fenceData))
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	return cmd
}

// dryRun measures the real command's plan for a million ranks.
func dryRun() {
	cmd := exec.Command("tutti", "--dry-run", "--topology", "package:2 [numa] core:50 pu:1", "-host", "n[1-10000]:100", "-n", "1000000", "true")
	began := time.Now()
	picture, err := cmd.Output()
	must(err)
	used, _ := cmd.ProcessState.SysUsage().(*syscall.Rusage)
	fmt.Printf("A dry run of a million ranks: %.1f s, %d MiB, %d lines\n", time.Since(began).Seconds(), used.Maxrss>>10, bytes.Count(picture, []byte{'\n'}))
}

func main() {
	switch {
	case len(os.Args) == 4 && os.Args[1] == "root":
		simulate(number(os.Args[2]), number(os.Args[3]))
	case len(os.Args) == 4:
		serveAgents(number(os.Args[3]))
	default:
		fmt.Println("| nodes | fence data for each rank | launch | fence | teardown | root's memory |")
		// Every agent holds a copy of a fence's result, so larger ones do not fit in one machine.
		for _, size := range [][2]int{{100, 0}, {1000, 0}, {10000, 0}, {100, 10}, {1000, 10}} {
			must(self("root", size[0], size[1]).Run())
		}
		dryRun()
	}
}
