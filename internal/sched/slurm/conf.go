package slurm

import (
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"tutti/internal/sys/proc"
	"tutti/internal/sys/subprocess"
	"tutti/internal/sys/textfile"
)

// Conf holds the settings of slurm.conf by which srun ends a step, with their names in lower case.
type Conf map[string]string

var (
	confSetting = regexp.MustCompile(`(?i)(?:^|\s)(KillOnBadExit|KillWait|WaitTime|MpiDefault)\s*=\s*"?(\w+)`)
	confInclude = regexp.MustCompile(`(?i)^\s*include\s+(\S+)`)
)

// Conf reads the file that srun goes by. Only where that cannot be had, as at a site without such files, does it ask
// the controller.
func (p PlugIn) Conf() (Conf, error) {
	conf := Conf{"killwait": "30"}
	err := conf.readFile(p.Env.Get("SLURM_CONF"), 0)
	if err == nil {
		return conf, nil
	}

	shown, err := subprocess.Query(context.Background(), proc.Alone{}, queryEnv(p.Env), "scontrol", "show", "config")
	if err != nil {
		return nil, fmt.Errorf("it cannot read Slurm's settings: %w", err)
	}
	conf.take(shown)
	return conf, nil
}

func (c Conf) readFile(path string, depth int) error {
	const maxDepth = 16
	if depth > maxDepth {
		return fmt.Errorf("%s includes itself", path)
	}
	text, err := textfile.Read(path)
	if err != nil {
		return err
	}

	for line := range strings.Lines(strings.ReplaceAll(text, "\\\n", "")) {
		line, _, _ = strings.Cut(line, "#")
		c.take(line)

		included := confInclude.FindStringSubmatch(line)
		if included == nil {
			continue
		}
		err := c.readFile(inDir(filepath.Dir(path), included[1]), depth+1)
		if err != nil {
			return err
		}
	}
	return nil
}

func (c Conf) take(text string) {
	for _, match := range confSetting.FindAllStringSubmatch(text, -1) {
		c[strings.ToLower(match[1])] = match[2]
	}
}
