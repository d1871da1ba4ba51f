package cli

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

const torchrunOnTwo = "--nproc-per-node 4 --nnodes 2 "

func TestTorchrunsFlagsMakeARendezvous(t *testing.T) {
	const c10d = "--rdzv-backend c10d "
	for flags, want := range map[string]string{
		"--node-rank 1 --master-addr a --master-port 7":      "a 7, node 1, ranks at a:7",
		"--node_rank=0 --master_addr=localhost":              "localhost 29500, node 0, ranks at :29500",
		"--node-rank 1 --rdzv-endpoint [fd00::1]:7":          "fd00::1 7, node 1, ranks at fd00::1:7",
		"--master-addr fd00::1":                              "fd00::1 29500, open, ranks at fd00::1:29500",
		"--rendezvous a:7":                                   "a 7, open, ranks at :",
		c10d + "--rdzv-endpoint a --node-rank 0":             "a 29400, open, ranks at :",
		c10d + "--rdzv-endpoint a:7 --local-addr b":          "a 7, open, ranks at b:",
		c10d + "--rdzv-endpoint a:7 --rdzv-conf is_host=1":   "a 7, node 0, ranks at :",
		c10d + "--rdzv-endpoint a:7 --rdzv-conf is_host=no":  "a 7, node 1, ranks at :",
		c10d + "--rdzv-endpoint a --rdzv-conf read_timeout=": "--rdzv-conf: \"read_timeout=\" is not KEY=VALUE",
		c10d + "--rdzv-endpoint a:0":                         "--rdzv-endpoint: \"a:0\" is not a host and a port",
		"--node-rank 2 --master-addr a":                      "--node-rank: there is no node 2 among 2",
		"--standalone":                                       "--standalone is for one node",
		"--rdzv-backend etcd":                                "--rdzv-backend: tutti's nodes meet by themselves",
	} {
		c, err := meetingOf(torchrunOnTwo+flags+" train.py", "MASTER_ADDR=old", "MASTER_PORT=1")
		got := fmt.Sprint(err)
		if err == nil {
			r, env := c.Rendezvous, c.Spec.Env.With(c.Spec.Apps[0].Env)
			index := map[bool]string{true: "open", false: fmt.Sprint("node ", r.Index)}[r.SeeksHost]
			got = fmt.Sprintf("%s %d, %s, ranks at %s:%s", r.Host, r.Port, index, env.Get("MASTER_ADDR"), env.Get("MASTER_PORT"))
		}
		if got != want && (err == nil || !strings.HasPrefix(got, want)) {
			t.Errorf("%s: got %s, want %s", flags, got, want)
		}
	}
}

func TestTorchrunsNodesMayDifferInTheirCountsAndArguments(t *testing.T) {
	lineOf := func(words string) []string {
		c, err := meetingOf("--master-addr a --nnodes 2 " + words)
		if err != nil {
			t.Fatal(err)
		}
		return c.Rendezvous.Line
	}

	first := lineOf("--rdzv-id x --nproc-per-node 4 train.py --node 0")
	for words, isSameJob := range map[string]bool{
		"--rdzv_id=x --node-rank 1 --master-addr b --nproc_per_node=2 /b/train.py --node 1": true,
		"--rdzv-id y --nproc-per-node 4 train.py --node 0":                                  false,
		"--rdzv-id x --nproc-per-node 4 other.py --node 0":                                  false,
		"--rdzv-id x --nproc-per-node 4 --max-restarts 1 train.py --node 0":                 false,
	} {
		if got := lineOf(words); slices.Equal(got, first) != isSameJob {
			t.Errorf("%s: got %q beside %q", words, got, first)
		}
	}
}
