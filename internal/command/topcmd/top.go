// Package topcmd is `tutti top`: it shows what the nodes and ranks of running jobs use, again and again.
//
// The view asks for each screen, and nothing is sent unasked. So a job does no work for a view that has gone.
package topcmd

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"tutti/internal/cli"
	"tutti/internal/cli/help"
	"tutti/internal/command/statuscmd"
	"tutti/internal/command/terminal"
	"tutti/internal/debug/diagnosis"
)

// The size of a screen that no terminal has given.
const (
	usualColumns = 80
	usualRows    = 40
)

// Main takes the arguments that follow the word top, and returns the exit status.
func Main(args []string) (int, error) {
	asked, err := cli.ParseTop(args)
	if err != nil {
		return 0, err
	}
	if asked.Help {
		text, _ := help.Text(os.Args[0], "top")
		_, err = fmt.Print(text)
		return 0, err
	}

	question := diagnosis.Question{Target: asked.Target, Live: true, Ranks: asked.JSON}
	if !asked.Once && !asked.JSON && canRedraw() {
		return watch(question)
	}

	answers, err := statuscmd.Ask(question)
	switch {
	case err != nil:
		return 0, err
	case asked.JSON:
		return 0, statuscmd.PrintJSON(answers)
	}
	return 0, printOnce(answers)
}

func screenSize() (columns, rows int) {
	columns, rows, _ = terminal.Size(os.Stdout)
	return cmp.Or(max(columns, 0), usualColumns), cmp.Or(max(rows, 0), usualRows)
}

// printOnce leaves room for the shell's prompt, and for one line before that.
func printOnce(answers []diagnosis.Overview) error {
	columns, rows := screenSize()
	_, err := fmt.Println(strings.Join(render(answers, columns, max(rows-2, 1)), "\n"))
	return err
}
