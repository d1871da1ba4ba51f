package cli

import (
	"fmt"
	"testing"
	"time"

	"tutti/internal/job"
)

func slotsOf(hosts []job.Host) []string {
	var words []string
	for _, host := range hosts {
		words = append(words, fmt.Sprintf("%s:%d", host.Name, host.Slots))
	}
	return words
}

func TestSlotsOfHosts(t *testing.T) {
	amongFiles(t, map[string]string{"hosts": "a slots=4\nb\n"})
	check(t, func(c job.Command) string { return fmt.Sprint(slotsOf(c.Hosts)) }, map[string]string{
		"-H a,b:3 -H A":                                  "[a:2 b:3]",
		"--dialect intel -hosts a,b:3":                   "[a:0 b:3]",
		"-hostfile hosts":                                "[a:4 b:0]",
		"--dialect hydra -hostfile hosts":                "[a:4 b:1]",
		"--dialect intel -hostfile hosts":                "[a:4 b:0]",
		"--dialect intel -machinefile hosts":             "[a:4 b:1]",
		"--mca orte_set_default_slots 6 -hostfile hosts": "[a:4 b:6]",

		"-hostfile hosts -H a":         "[a:4]",
		"-hostfile hosts -H a:2":       "[a:2]",
		"-hostfile hosts -H c first :": "[a:4 b:0 c:1]",

		"--default-hostfile hosts":                "[a:4 b:0]",
		"--default-hostfile absent -H c":          "[c:1]",
		"SLURM_JOB_ID=1 --default-hostfile hosts": "[]",
		"HYDRA_HOST_FILE=hosts":                   "[a:4 b:1]",
		"TUTTI_HOSTFILE=hosts":                    "[a:4 b:0]",
		"TUTTI_HOST=d:2 -H c":                     "[c:1]",
	})

	own := func(c job.Command) string {
		return fmt.Sprint(slotsOf(c.Spec.Apps[0].Hosts), slotsOf(c.Spec.Apps[1].Hosts))
	}
	check(t, own, map[string]string{
		"-hostfile hosts first : -H a": "[] [a:4]",
		"-H c first : -hostfile hosts": "[c:1] [a:4 b:0]",
	})
}

func TestHowNodesAreReached(t *testing.T) {
	command := func(c job.Command) string { return fmt.Sprintf("%q %q", c.Remote.SSH, c.Remote.SSHArgs) }
	check(t, command, map[string]string{
		"":                                     `["ssh"] []`,
		`--ssh 'go "a b"' --ssh-args '-p 2'`:   `["go" "a b"] ["-p" "2"]`,
		"--launcher rsh":                       `["rsh"] []`,
		"'OMPI_MCA_plm_rsh_agent=oarsh : ssh'": `["oarsh"] []`,
		"HYDRA_LAUNCHER_EXTRA_ARGS=-q":         `["ssh"] ["-q"]`,
		"HYDRA_LAUNCHER_EXTRA_ARGS=-q SLURM_JOB_ID=1": `["ssh"] []`,
	})
	check(t, func(c job.Command) job.Method { return c.Method }, map[string]job.Method{
		"":                 job.Automatic,
		"-bootstrap slurm": "slurm",
		"--launcher fork":  job.LocalOnly,
	})

	check(t, func(c job.Command) bool { return c.Remote.TimeoutStated }, map[string]bool{
		"": false, "--node-timeout 60": true, "TUTTI_NODE_TIMEOUT=5": true,
	})

	remote := mustParse(t, "--fan-out 4 --node-timeout 0.1 -iface ib0 app").Remote
	if remote.FanOut != 4 || remote.Timeout != 100*time.Millisecond || remote.Interface != "ib0" {
		t.Errorf("got %+v", remote)
	}
}

func TestBadHostFlags(t *testing.T) {
	amongFiles(t, nil)
	refuses(t, map[string]string{
		"-hostfile absent":       "-hostfile: cannot read absent",
		"HYDRA_HOST_FILE=absent": "the default host file: cannot read absent",
		"--ssh ' '":              "the command is empty",
		`--ssh "'x"`:             "the quote ' is not closed",
		"--node-timeout 0.09":    "at least 0.1 seconds",
	})
}

func TestTheOrderOfHosts(t *testing.T) {
	amongFiles(t, map[string]string{"hosts": "a\na\nb slots=3 port=2222\na\nc\n"})
	check(t, func(c job.Command) string { return fmt.Sprint(c.Spec.Policy.Turns) }, map[string]string{
		"-f hosts":                    "[{a 1} {a 1} {b 3} {a 1} {c 1}]",
		"-hosts a:2,b,A":              "[{a 2} {b 1} {A 1}]",
		"-hosts a,a,b":                "[]",
		"-hostfile hosts":             "[]",
		"-hostfile hosts -map-by seq": "[{a 1} {a 1} {b 1} {a 1} {c 1}]",
		"--map-by seq:file=hosts":     "[{a 1} {a 1} {b 1} {a 1} {c 1}]",
		"-H b,a --map-by seq":         "[{b 1} {a 1}]",
	})
	check(t, func(c job.Command) uint16 { return c.Hosts[1].Port }, map[string]uint16{"-f hosts": 2222})
	refuses(t, map[string]string{
		"--map-by seq -H a one : -H b": "needs one list of hosts",
		"-H 'a port=-oBad'":            "is not a number from 1 to 65535",
	})
}
