// Package statuscmd is `tutti status`: it asks running launches and pools, and prints their answers.
package statuscmd

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"

	"tutti/internal/cli"
	"tutti/internal/cli/help"
	"tutti/internal/command/visit"
	"tutti/internal/debug/diagnosis"
	"tutti/internal/debug/status"
	"tutti/internal/job"
	"tutti/internal/sys/reexec"
)

// statusReport is what --json prints.
type statusReport struct {
	Jobs []diagnosis.Overview `json:"jobs"`
}

// Show prints what the launches and pools that the arguments name are doing.
func Show(args []string) error {
	asked, err := cli.ParseStatus(args)
	if err != nil {
		return err
	}
	if asked.Help {
		text, _ := help.Text(os.Args[0], "status")
		_, err = fmt.Print(text)
		return err
	}

	answers, err := status.Ask(asked.Question)
	if err == nil && len(answers) == 0 && asked.ID != "" {
		answers, err = askInJob(asked.Question)
	}
	if err == nil && asked.Number > 0 {
		answers, err = ofOneJob(answers, asked.Target)
	}
	if err != nil {
		return err
	}
	if asked.JSON {
		return json.NewEncoder(os.Stdout).Encode(statusReport{append([]diagnosis.Overview{}, answers...)})
	}

	var texts []string
	for _, answer := range answers {
		texts = append(texts, answer.Text)
	}
	if len(texts) == 0 {
		texts = []string{"you have no running jobs on this machine\n"}
	}
	_, err = fmt.Print(strings.Join(texts, "\n"))
	return err
}

func askInJob(question diagnosis.Question) ([]diagnosis.Overview, error) {
	batchJob, err := visit.Find(question.Target)
	if err != nil {
		return nil, err
	}
	question.Target = batchJob.Target
	return visit.Ask[diagnosis.Overview](batchJob, reexec.Status, question)
}

// ofOneJob keeps the answers that tell of a pool's job, or of why its pool cannot.
func ofOneJob(answers []diagnosis.Overview, target diagnosis.Target) (kept []diagnosis.Overview, err error) {
	err = job.Errorf("%s is a launch, and not a pool", target.ID).Advise("see it with tutti status %s", target.ID)
	for _, answer := range answers {
		switch {
		case answer.Pool != nil && len(answer.Pool.Jobs) == 0:
			err = status.NoSuchJob(answer.PID, target.Number)
		case answer.Kind == diagnosis.OfPool, answer.Number == target.Number:
			kept = append(kept, answer)
		}
	}

	if len(kept) == 0 {
		return nil, err
	}
	return kept, nil
}

// AnswerVisitor answers for a caller on another machine.
func AnswerVisitor(args []string) error { return visit.Receive(args, status.Ask) }
