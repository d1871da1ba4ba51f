package alloc

import (
	"fmt"
	"strings"

	"tutti/internal/job"
	"tutti/internal/job/topo"
	"tutti/internal/sys/textfile"
)

func inLSF(env job.Env) bool {
	return env.Get("LSB_MCPU_HOSTS")+env.Get("LSB_DJOB_HOSTFILE")+env.Get("LSB_HOSTS") != ""
}

func (a *Allocation) readLSF(env job.Env) error {
	if env.Has("LSB_JOBID") { // blaunch needs it
		a.shell = findShell(env, env.Get("LSF_BINDIR"), "blaunch")
	}
	err := a.readLSFHosts(env)
	path := env.Get("LSB_AFFINITY_HOSTFILE")
	if err != nil || path == "" {
		return err
	}

	text, err := textfile.Read(path)
	if err == nil {
		a.cpus, err = parseAffinity(path, text)
	}
	if err != nil {
		return fmt.Errorf("LSB_AFFINITY_HOSTFILE: %w", err)
	}
	return nil
}

func (a *Allocation) readLSFHosts(env job.Env) error {
	switch {
	case env.Get("LSB_MCPU_HOSTS") != "":
		return a.readPairs(strings.Fields(env.Get("LSB_MCPU_HOSTS")))
	case env.Get("LSB_DJOB_HOSTFILE") != "":
		return a.readFile(env.Get("LSB_DJOB_HOSTFILE"))
	}
	return a.readList("LSB_HOSTS", strings.Fields(env.Get("LSB_HOSTS")))
}

func (a *Allocation) readPairs(words []string) error {
	if len(words)%2 != 0 {
		return fmt.Errorf("LSB_MCPU_HOSTS has no count for %q", words[len(words)-1])
	}
	var items []string
	for i := 0; i < len(words); i += 2 {
		items = append(items, words[i]+" slots="+words[i+1])
	}
	return a.readList("LSB_MCPU_HOSTS", items)
}

// parseAffinity adds up each host's CPUs from a line for each task: "host CPUs", and perhaps its memory's domains and
// policy. The file is empty for a job that asked for no affinity.
func parseAffinity(path, text string) (map[string]topo.Set, error) {
	byHost := map[string]topo.Set{}
	for i, line := range strings.Split(text, "\n") {
		line, _, _ = strings.Cut(line, "#")
		fields := strings.Fields(line)
		if len(fields) < 2 || fields[1] == "-" {
			continue
		}
		cpus, err := topo.ParseSet(fields[1])
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", path, i+1, err)
		}
		host := strings.ToLower(fields[0])
		byHost[host] = byHost[host].Union(cpus)
	}
	return byHost, nil
}
