package local

import (
	"strings"
	"testing"

	. "tutti/test/harness"
)

func TestNoValueOfAVariableReachesAReport(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	s.Write("apps", "-genv TOKEN made-up\n-n 1 true\n")
	s.Write("misplaced", "-n 1 TOKEN=made-up true\n")
	s.Write("site.toml", `x = ["TOKEN=made-up"]`)
	for line, status := range map[string]int{
		"tutti -x TOKEN=made-up -n 1 true":                               0,
		"tutti -configfile apps":                                         0,
		"TUTTI_SITE_CONFIG=site.toml tutti -n 1 true":                    0,
		"OMPI_MCA_mca_base_env_list='A=1;TOKEN=made-up' tutti -n 1 true": 0,
		"tutti -x TOKEN=made-up --max-restarts 1 -n 1 false":             1,
		"tutti -configfile misplaced":                                    127,
		"tutti -x TOKEN=made-up -n 1 -wdir /absent true":                 125,
	} {
		s.Run("rm -f r.json; TUTTI_REPORT=r.json %s", line).Exits(status)
		report := s.Run("cat r.json").Shows("TOKEN|env_list")
		report.Check(!strings.Contains(report.Stdout, "made-up"), "no value in the report of %s", line)
	}
	s.Run("tutti --dry-run -x TOKEN=made-up -n 1 true").Shows("x = TOKEN=made-up")
}

func TestAReplacedReportKeepsItsMode(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	const run = "tutti --report r.json -n 1 true; grep -c status r.json; stat -c %a r.json"
	s.Run("umask 022; " + run).Succeeds().Prints("1\n644\n")
	s.Run(": >r.json; chmod 600 r.json; umask 022; " + run).Succeeds().Prints("1\n600\n")
	s.Run(": >r.json; chmod 664 r.json; umask 077; " + run).Succeeds().Prints("1\n664\n")
}
