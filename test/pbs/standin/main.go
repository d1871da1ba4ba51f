// Command standin plays OpenPBS on the nodes of a test cluster, under the names of its commands. It does only what the
// tests need, and test/pbs/pbs_test.go holds it and the real one to the same facts.
//
// There is no server. Jobs are files below PBS_HOME, which all nodes share, and each node's pbs_mom has a socket there.
package main

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// home is PBS_HOME, the folder beside that of the commands.
var home string

func main() {
	self, err := os.Executable()
	check(err)
	home = filepath.Join(self, "../../home")

	args := os.Args[1:]
	switch filepath.Base(os.Args[0]) {
	case "pbs_mom":
		serve()
	case "qsub":
		submit(args)
	case "qdel":
		note(args[0], "deleted", "")
	case "qstat":
		describe(args)
	case "pbs_tmrsh":
		os.Exit(startByName(args[0], args[1:]))
	case "pbsdsh":
		startByIndex(args[1], args[3:])
	case "pbs_attach":
		attach(args[1], args[3])
	}
}

func check(err error) {
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", os.Args[0], err)
		os.Exit(255)
	}
}

// record is what qsub was told of a job.
type record struct {
	ID, Script, Output string
	// Lines are those of the node file, and CPUs has each node's count.
	Lines    []string
	CPUs     map[string]int
	Walltime time.Duration
	Began    time.Time
}

func pathOf(id, name string) string { return filepath.Join(home, "jobs", id, name) }

func note(id, name, text string) { check(os.WriteFile(pathOf(id, name), []byte(text), 0o644)) }

func isNoted(id, name string) bool {
	_, err := os.Stat(pathOf(id, name))
	return err == nil
}

func load(id string) (job record) {
	text, err := os.ReadFile(pathOf(id, "record"))
	check(err)
	check(json.Unmarshal(text, &job))
	return job
}

func (r record) nodeFile() string { return filepath.Join(home, "aux", r.ID) }

// request is for a node's pbs_mom. With no Argv, it starts the job's script or, with Clean, removes its TMPDIR.
type request struct {
	Job   string
	Argv  []string
	Clean bool
}

// ask returns a task's exit status, or 256 and the signal that killed it.
func ask(node string, asked request) (status int) {
	conn, err := net.Dial("unix", filepath.Join(home, "mom."+node))
	check(err)
	defer conn.Close()
	check(json.NewEncoder(conn).Encode(asked))
	check(json.NewDecoder(conn).Decode(&status))
	return status
}

func linesOf(path string) []string {
	text, err := os.ReadFile(path)
	check(err)
	return strings.Fields(string(text))
}
