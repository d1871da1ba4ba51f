package local

import (
	"testing"

	. "tutti/test/harness"
)

func TestAStoredConfigWithARetiredKeyStillOpens(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	s.Write(".config/tutti/config.toml", "ssh-only = true\nx = [\"WORD=kept\"]\n")
	s.Run("tutti -n 1 printenv WORD").Succeeds().Prints("kept\n")
}

func TestAStoredConfigWithSettingsThatDidNothingStillOpens(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	s.Write(".config/tutti/config.toml", `umask = "077"
Report-PID = "-"
bind-to = ""
mca = ["orte_xterm 1", "btl_base_verbose 0"]
`)

	r := s.Run("tutti -n 1 printenv OMPI_MCA_btl_base_verbose").Exits(0).Prints("0\n")
	r.Mentions(`config.toml:1: umask has no effect`).Mentions(`:2: report-pid has no`).Mentions(`:4: orte_xterm has no`)
	s.Run("tutti --no-config -n 1 --report-pid - true").Exits(125)
}
