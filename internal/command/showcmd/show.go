// Package showcmd is `tutti show`: it presents a pool's log, or a launch's report, as a table, as JSON or as a page.
package showcmd

import (
	"bufio"
	"cmp"
	"fmt"
	"os"

	"tutti/internal/cli"
	"tutti/internal/cli/help"
	"tutti/internal/command/terminal"
	"tutti/internal/job"
	"tutti/internal/job/wording"
)

// Main takes the arguments that follow the word show. Failed jobs are no error of its own.
func Main(args []string) error {
	asked, err := cli.ParseShow(args)
	if err != nil {
		return err
	}
	if asked.Help {
		text, _ := help.Text(os.Args[0], "show")
		_, err = fmt.Print(text)
		return err
	}

	file := os.Stdin
	if asked.File != cli.StdinName {
		file, err = os.Open(asked.File)
		if err != nil {
			return unreadable(asked.File, err)
		}
		defer file.Close()
	}

	out := screen{Writer: bufio.NewWriterSize(os.Stdout, 64<<10)}
	columns, _, isTerminal := terminal.Size(os.Stdout)
	if isTerminal {
		out.width = cmp.Or(columns, 80)
	}
	err = show(out, file, asked)
	if err != nil {
		return err
	}

	err = out.Flush()
	if err != nil {
		return job.Errorf("cannot write to stdout: %v", wording.WithoutPath(err))
	}
	return nil
}

func show(out screen, file *os.File, asked cli.Show) error {
	found, err := read(file)
	if err != nil {
		return unreadable(asked.File, err)
	}
	if found.report != nil && asked.HTML != "" {
		page, err := renderLaunch(*found.report, asked)
		if err != nil {
			return unreadable(asked.File, err)
		}
		return savePage(asked.HTML, page, file)
	}
	if found.report != nil {
		return showReport(out, *found.report, asked)
	}

	s := newStudy(found.records)
	lines := s.lines
	if asked.Failed {
		lines = withoutSuccesses(lines)
	}

	switch {
	case asked.JSON:
		return writeJSON(out, lines)
	case asked.HTML != "":
		page, err := renderPage(asked.File, s, lines)
		if err != nil {
			return err
		}
		return savePage(asked.HTML, page, file)
	}
	printStudy(out, s, lines)
	return nil
}

func unreadable(path string, err error) error {
	return job.Errorf("cannot show %s: %v", wording.Show(path), wording.WithoutPath(err)).
		Advise("name the --log of a pool, or the --report of a launch")
}
