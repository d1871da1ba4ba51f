package status

import (
	"fmt"
	"strconv"
	"strings"

	"tutti/internal/debug/diagnosis"
)

// labelOf ends a socket's name with what listens there, so that one process is found without asking all.
func labelOf(service Service) string {
	const maxJob = 20 // a socket's name must be short
	origin := service.Origin
	job, _ := diagnosis.ParseTarget(origin.Job)
	if len(job.ID) > maxJob {
		job.ID = ""
	}
	return fmt.Sprintf(",%s,%d,%d,%s", service.Kind, origin.PID, origin.PoolPID, job.ID)
}

// readLabel takes a socket's name, which counts only once the socket has proved to be this user's.
func readLabel(name string) (diagnosis.Kind, diagnosis.Origin) {
	parts := strings.Split(name, ",")
	if len(parts) != 5 {
		return diagnosis.OfLaunch, diagnosis.Origin{}
	}

	pid, _ := strconv.Atoi(parts[2])
	poolPID, _ := strconv.Atoi(parts[3])
	return diagnosis.Kind(parts[1]), diagnosis.Origin{PID: pid, PoolPID: poolPID, Job: parts[4]}
}
