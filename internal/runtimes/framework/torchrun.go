package framework

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"tutti/internal/job"
)

// LogSeat is a rank's place in one attempt, by which torchrun names its files and its lines. A group is a node.
type LogSeat struct{ Attempt, Group, Local, Rank int }

// Folder gives the rank's path below the directory of the logs. Each node has a folder of its own there, since each
// would have a torchrun.
func (s LogSeat) Folder(logs job.RankLogs) string {
	run := logs.Run
	if s.Group > 0 {
		run += "_" + strconv.Itoa(s.Group)
	}
	return fmt.Sprintf("%s/attempt_%d/%d", run, s.Attempt, s.Local)
}

// Prefix gives the start of each of the rank's lines under --tee.
func (s LogSeat) Prefix(settings job.Torchrun) string {
	return substitute(cmp.Or(settings.Logs.Prefix, "[${role_name}${local_rank}]:"), map[string]string{
		"role_name": settings.Role, "rank": strconv.Itoa(s.Rank), "local_rank": strconv.Itoa(s.Local),
	})
}

// TorchrunVariables gives those in which a rank of torchrun differs from one of --framework torch. The number of
// threads can change a result's last digits, so it is torchrun's however the rank is bound.
func TorchrunVariables(settings job.Torchrun, errorFile string, localSize int, user job.Env) job.Env {
	env := job.Env{"TORCHELASTIC_SIGNALS_TO_HANDLE=" + settings.Handled, "TORCHELASTIC_ERROR_FILE=" + errorFile}
	if localSize > 1 && !user.Has("OMP_NUM_THREADS") {
		env = append(env, "OMP_NUM_THREADS=1")
	}
	return env
}

// TorchrunArguments fills in ${local_rank}, in all but the program's own name.
func TorchrunArguments(argv []string, local int) []string {
	filled, values := []string{argv[0]}, map[string]string{"local_rank": strconv.Itoa(local)}
	for _, word := range argv[1:] {
		filled = append(filled, substitute(word, values))
	}
	return filled
}

var placeholder = regexp.MustCompile(`\$(\$|\w+|\{\w+\})`)

// substitute follows Python's Template.safe_substitute: $$ is a dollar sign, and an unknown name stays as it is.
func substitute(template string, values map[string]string) string {
	return placeholder.ReplaceAllStringFunc(template, func(found string) string {
		value, known := values[strings.Trim(found, "${}")]
		switch {
		case known:
			return value
		case found == "$$":
			return "$"
		}
		return found
	})
}
