package main

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"

	"tutti/internal/job/topo"
)

// instance is the site's, or that of one job.
type instance struct {
	Dir string
	// Nodes are in the order of their brokers' ranks.
	Nodes []node
	// Parent is the address of the instance of which this one is the job Job.
	Parent, Job string
}

// node is what an instance or a job has of one host.
type node struct {
	Host       string
	CPUs, GPUs []int
}

func (in instance) save() { store(in.Dir+"/instance", in) }

func (in instance) socket(rank int) string { return fmt.Sprint(in.Dir, "/local-", rank) }

func (in instance) uri(rank int) string { return "local://" + in.socket(rank) }

func (in instance) isUp(rank int) bool {
	conn, err := net.Dial(network, in.socket(rank))
	if err != nil {
		return false
	}
	_ = conn.Close()
	return true
}

// connect returns the instance at FLUX_URI, and the rank of that broker.
func connect() (in instance, rank int) {
	dir, number, _ := strings.Cut(strings.TrimPrefix(os.Getenv("FLUX_URI"), "local://"), "/local-")
	rank, _ = strconv.Atoi(number)
	if !(instance{Dir: dir}).isUp(rank) {
		fail("Unable to connect to Flux at %q", os.Getenv("FLUX_URI"))
	}
	load(dir+"/instance", &in)
	return in, rank
}

func getattr(args []string) int {
	in, rank := connect()
	value := map[string]string{
		"rank": strconv.Itoa(rank), "security.owner": strconv.Itoa(os.Getuid()), "parent-uri": in.Parent,
	}[args[0]]
	if value == "" {
		fail("getattr: %s: No such file or directory", args[0])
	}
	fmt.Println(value)
	return 0
}

// resource prints R for the brokers that are up. An instance numbers its cores anew, and its GPUs stay as they are.
func resource(args []string) int {
	if !slices.Equal(args, []string{"R", "-s", "up"}) {
		fail("the stand-in has no resource %q", args)
	}
	type entry struct {
		Rank     string            `json:"rank"`
		Children map[string]string `json:"children"`
	}
	var execution struct {
		Entries []entry  `json:"R_lite"`
		Hosts   []string `json:"nodelist"`
	}

	in, _ := connect()
	for rank, n := range in.Nodes {
		if len(n.CPUs) == 0 || !in.isUp(rank) {
			continue
		}
		var cores topo.Set
		for core := range n.CPUs {
			cores.Add(core)
		}
		children := map[string]string{"core": cores.String(), "gpu": topo.SetOf(n.GPUs...).String()}
		execution.Entries = append(execution.Entries, entry{strconv.Itoa(rank), children})
		execution.Hosts = append(execution.Hosts, n.Host)
	}
	must(json.NewEncoder(os.Stdout).Encode(map[string]any{"version": 1, "execution": execution}))
	return 0
}
