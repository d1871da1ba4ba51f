// Package statuscmd is `tutti status`: it asks running launches and pools, and prints their answers.
package statuscmd

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"

	"tutti/internal/cli"
	"tutti/internal/cli/help"
	"tutti/internal/debug/diagnosis"
)

// NoJobs is what is said where there is no answer.
const NoJobs = "you have no running jobs on this machine"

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

	answers, err := Ask(asked.Question)
	if err != nil {
		return err
	}
	if asked.JSON {
		return PrintJSON(answers)
	}

	var texts []string
	for _, answer := range answers {
		texts = append(texts, answer.Text)
	}
	if len(texts) == 0 {
		texts = []string{NoJobs + "\n"}
	}
	_, err = fmt.Print(strings.Join(texts, "\n"))
	return err
}

// PrintJSON prints answers for a script.
func PrintJSON(answers []diagnosis.Overview) error {
	return json.NewEncoder(os.Stdout).Encode(statusReport{append([]diagnosis.Overview{}, answers...)})
}
