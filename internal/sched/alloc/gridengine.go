package alloc

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"tutti/internal/job"
	"tutti/internal/sys/textfile"
)

func (a *Allocation) readGridEngine(env job.Env) error {
	path := env.Get("PE_HOSTFILE")
	text, err := textfile.Read(path)
	if err != nil {
		return err
	}
	if env.Has("JOB_ID") { // qrsh needs it
		a.shell = findShell(env, env.Get("SGE_ROOT"), filepath.Join("bin", env.Get("SGE_ARCH"), "qrsh"), "-inherit")
	}
	return a.parseGridEngine(path, text)
}

// parseGridEngine reads lines of "host slots queue binding". A host has one for each of its queues.
func (a *Allocation) parseGridEngine(path, text string) error {
	lines := strings.Split(text, "\n")
	a.cores = map[string][]job.GrantedCore{}
	for i, line := range lines {
		fields := strings.Fields(line)
		if len(fields) < 2 || strings.HasPrefix(fields[0], "#") {
			continue
		}
		lines[i] = fields[0] + " slots=" + fields[1]
		if len(fields) < 4 {
			continue
		}

		cores, err := parseBinding(fields[3])
		if err != nil {
			return fmt.Errorf("%s:%d: %w", path, i+1, err)
		}
		host := strings.ToLower(fields[0])
		for _, core := range cores {
			if !slices.Contains(a.cores[host], core) {
				a.cores[host] = append(a.cores[host], core)
			}
		}
	}

	err := a.readList(path, lines)
	a.Order = nil // the lines are not in an order of ranks
	return err
}

// parseBinding reads what qsub -binding pe leaves, such as "0,2:0,3". Other words, such as UNDEFINED, name no core.
func parseBinding(word string) (cores []job.GrantedCore, err error) {
	if !strings.Contains(word, ",") {
		return nil, nil
	}
	for pair := range strings.SplitSeq(word, ":") {
		first, second, _ := strings.Cut(pair, ",")
		socket, errSocket := strconv.ParseUint(first, 10, 16)
		core, errCore := strconv.ParseUint(second, 10, 16)
		if errSocket != nil || errCore != nil {
			return nil, fmt.Errorf("%q is not a list of SOCKET,CORE pairs", word)
		}
		cores = append(cores, job.GrantedCore{Package: int(socket), Core: int(core)})
	}
	return cores, nil
}
