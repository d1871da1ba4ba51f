package nodes

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	. "tutti/test/harness"
)

func TestAReportIsARecordOfTheRun(t *testing.T) {
	t.Parallel()
	s := NewCluster(t, 2)
	s.Write("work", `#!/usr/bin/python3
import os, time
rank = int(os.environ["TUTTI_RANK"])
held = b"x" * (rank * 200 << 20)
while time.process_time() < rank * 0.5: pass
print(rank, os.getpid())
`)
	for _, launcher := range []string{"tutti -host n1,n2", "srun -Q --mpi=pmi2 -N 2 tutti"} {
		ran := s.Run("TUTTI_GRACE=3 %s --report r.json ./work", launcher).Succeeds()
		var report struct {
			Command  []string
			Versions struct{ Tutti, LibPMIx string }
			Settings []struct{ Name, Value, Origin string }
			Ranks    []struct {
				PID     int
				CPUs    string
				Seconds float64 `json:"cpu_seconds"`
				RSS     int     `json:"max_rss"`
			}
		}
		text, err := os.ReadFile(s.Dir + "/r.json")
		Must(t, err)
		Must(t, json.Unmarshal(text, &report))

		idle, busy := report.Ranks[0], report.Ranks[1]
		ran.PrintsLines(fmt.Sprint("0 ", idle.PID), fmt.Sprint("1 ", busy.PID))
		ran.Check(busy.Seconds >= 0.5 && idle.Seconds < busy.Seconds && idle.CPUs != "", "CPUs and their time in %s", text)
		ran.Check(busy.RSS > 200<<20 && busy.RSS < 400<<20 && idle.RSS < 100<<20, "bytes in %s", text)
		ran.Check(strings.HasSuffix(strings.Join(report.Command, " "), " --report r.json ./work"), "the command in %s", text)
		ran.Check(report.Versions.Tutti != "" && report.Versions.LibPMIx != "", "versions in %s", text)
		ran.Check(strings.Contains(fmt.Sprint(report.Settings), "{grace 3 TUTTI_GRACE}"), "the settings in %s", text)
	}
}

func TestPortsKeepToTheirRange(t *testing.T) {
	t.Parallel()
	s := NewCluster(t, 2)
	// This firewall refuses all of the kernel's own choices on n2, and none of Slurm's ports.
	s.On("n2").Run(`nft 'add table inet wall; add chain inet wall in { type filter hook input priority 0; };
		add rule inet wall in iif != lo tcp dport 32768-60999 tcp flags syn / syn,ack reject with tcp reset'`).Succeeds()
	s.Run(Salloc.Tutti(2, "-ppn 1 hostname")).Exits(125)
	s.Run(Salloc.Tutti(2, "--port-range 20000-20009 -ppn 1 hostname")).Succeeds().PrintsLines("n1", "n2")
	s.Run("srun -Q --mpi=pmi2 -N 2 tutti --port-range 20000 hostname").Succeeds().PrintsLines("n1", "n2")

	const port = "tutti --port-range 20020 --framework torch -n 1 "
	s.Run(port + "printenv MASTER_PORT").Succeeds().Prints("20020\n")
	s.Run(port + port + "true").Exits(125).Mentions("none of --port-range 20020-20020 can be had")
}

func TestSettingsThatNeedACluster(t *testing.T) {
	t.Parallel()
	s := NewCluster(t, 2)
	const where = ` sh -c 'echo $TUTTI_RANK $(hostname)'`
	s.Write("hosts", "n1\nn1\nn2\nn1\n")
	for _, flags := range []string{"-f hosts", "--hostfile hosts --map-by seq"} {
		s.Run("tutti "+flags+where).Succeeds().PrintsLines("0 n1", "1 n1", "2 n2", "3 n1")
	}
	s.Run("echo n1 port=22 >hosts; tutti -hostfile hosts -n 1 hostname").Succeeds().Prints("n1\n")
	s.Run("echo n1 port=2299 >hosts; tutti -hostfile hosts -n 1 hostname").Exits(125).Mentions("port 2299")
	s.Run("tutti -iface nosuch -host n1 true").Exits(0).Says("-iface nosuch names no interface")

	const parent = ` -n 1 sh -c 'echo ${SSH_CONNECTION:+over ssh}'`
	s.Run("salloc -Q -w n1 env HYDRA_LAUNCHER=ssh tutti" + parent).Succeeds().Prints("over ssh\n")
	s.Run("srun -Q --mpi=pmi2 -N 2 env HYDRA_LAUNCHER=ssh tutti printenv TUTTI_SIZE").Succeeds().Prints("2\n2\n")
	s.Run("srun -Q --mpi=pmi2 -N 2 tutti --output-filename logs true").Exits(125).Says("^--output-filename: srun ", "")
	s.Run("TUTTI_OUTPUT_FILENAME=logs srun -Q --mpi=pmi2 -N 2 tutti true; ls").Exits(0).Prints("hosts\n").Says("under srun, its own --label")

	labelled := s.Run("tutti --output tag-detailed -host n2 sh -c 'echo $$'").Succeeds()
	pid := strings.Fields(labelled.Stdout)[1]
	labelled.Prints("[1,0][n2:" + pid + "]<stdout>: " + pid + "\n")
}
