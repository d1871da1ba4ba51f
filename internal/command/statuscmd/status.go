// Package statuscmd is `tutti status`: it asks running launches and pools, and prints their answers.
package statuscmd

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"

	"tutti/internal/cli"
	"tutti/internal/cli/help"
	"tutti/internal/command/catch"
	"tutti/internal/command/schedulers"
	"tutti/internal/debug/diagnosis"
	"tutti/internal/debug/status"
	"tutti/internal/job"
	"tutti/internal/sched"
	"tutti/internal/start"
	"tutti/internal/start/bootstrap"
	"tutti/internal/sys/proc"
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
		answers, err = askInJob(schedulers.All().Visitor(), asked)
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

// askInJob goes from node to node, until one knows of a launch. A batch script's launchers are on the first.
func askInJob(scheduler sched.Visitor, asked cli.Status) ([]diagnosis.Overview, error) {
	const maxNodes = 16
	ctx, release := catch.UntilSignalled()
	defer release()
	config := start.Config{Processes: proc.Alone{}, Binary: reexec.Self(), Env: os.Environ()}
	id, hosts, err := scheduler.FindJob(ctx, config, asked.ID)
	if err != nil {
		return nil, err
	}

	asked.ID = id
	question, _ := json.Marshal(asked.Question)
	for _, host := range hosts[:min(len(hosts), maxNodes)] {
		printed, err := scheduler.Visit(ctx, config, id, host, []string{reexec.Status, string(question)})
		if err != nil {
			return nil, err
		}
		answers, err := readAnswers(printed, host)
		if err != nil || len(answers) > 0 {
			return answers, err
		}
	}

	name := scheduler.Profile().Name
	if len(hosts) > maxNodes {
		return nil, job.Errorf("no tutti runs on the first %d nodes of %s job %s", maxNodes, name, id).
			Advise("run tutti status on a node that has its ranks")
	}
	return nil, job.Errorf("no tutti runs in %s job %s", name, id)
}

func readAnswers(printed []byte, host string) ([]diagnosis.Overview, error) {
	var report statusReport
	err := json.Unmarshal(printed, &report)
	if err != nil {
		return nil, job.Errorf("the answer from %s was cut off", host)
	}
	return report.Jobs, nil
}

// AnswerVisitor is the far end of a scheduler's Visit.
func AnswerVisitor(args []string) error {
	var question diagnosis.Question
	err := json.Unmarshal([]byte(strings.Join(args, "")), &question)
	if err != nil {
		return err
	}
	fmt.Print(bootstrap.Report{Node: bootstrap.AnyNode, Word: bootstrap.SaysAgent})

	answers, err := status.Ask(question)
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(statusReport{answers})
}
