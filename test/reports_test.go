package test

import (
	"strings"
	"testing"
)

func TestNoValueOfAVariableReachesAReport(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.write("apps", "-genv TOKEN made-up\n-n 1 true\n")
	s.write("misplaced", "-n 1 TOKEN=made-up true\n")
	s.write("site.toml", `x = ["TOKEN=made-up"]`)
	for line, status := range map[string]int{
		"tutti -x TOKEN=made-up -n 1 true":                               0,
		"tutti -configfile apps":                                         0,
		"TUTTI_SITE_CONFIG=site.toml tutti -n 1 true":                    0,
		"OMPI_MCA_mca_base_env_list='A=1;TOKEN=made-up' tutti -n 1 true": 0,
		"tutti -x TOKEN=made-up --max-restarts 1 -n 1 false":             1,
		"tutti -configfile misplaced":                                    127,
		"tutti -x TOKEN=made-up -n 1 -wdir /absent true":                 125,
	} {
		s.run("rm -f r.json; TUTTI_REPORT=r.json %s", line).exits(status)
		report := s.run("cat r.json").shows("TOKEN|env_list")
		report.check(!strings.Contains(report.stdout, "made-up"), "no value in the report of %s", line)
	}
	s.run("tutti --dry-run -x TOKEN=made-up -n 1 true").shows("x = TOKEN=made-up")
}

func TestAReplacedReportKeepsItsMode(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	const run = "tutti --report r.json -n 1 true; grep -c status r.json; stat -c %a r.json"
	s.run("umask 022; " + run).succeeds().prints("1\n644\n")
	s.run(": >r.json; chmod 600 r.json; umask 022; " + run).succeeds().prints("1\n600\n")
	s.run(": >r.json; chmod 664 r.json; umask 077; " + run).succeeds().prints("1\n664\n")
}
