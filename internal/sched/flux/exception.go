package flux

import (
	"encoding/json"
	"strings"

	"tutti/internal/job"
	"tutti/internal/start"
)

// reasonFor puts the type of an exception into the words of Flux's users.
func reasonFor(exception string) start.Reason {
	switch exception {
	case "cancel":
		return start.Reason{Kind: job.EvictedByCancel, Words: "the Flux job was cancelled"}
	case "timeout":
		return start.Reason{Kind: job.EvictedByTime, Words: "the Flux job reached its time limit"}
	case "preempt":
		return start.Reason{Kind: job.EvictedByPreempt, Words: "the Flux job was preempted"}
	case "node-failure":
		return start.Reason{Kind: job.EvictedByNodeFault, Words: "Flux ended the job because a node failed"}
	}
	return start.OnlySignal()
}

// reasonIn finds the first fatal exception in what `flux job eventlog --format=json` prints.
func reasonIn(eventlog string) start.Reason {
	for line := range strings.Lines(eventlog) {
		var event struct {
			Name    string
			Context struct {
				Type     string
				Severity int
			}
		}
		err := json.Unmarshal([]byte(line), &event)
		if err == nil && event.Name == "exception" && event.Context.Severity == 0 {
			return reasonFor(event.Context.Type)
		}
	}
	return start.OnlySignal()
}
