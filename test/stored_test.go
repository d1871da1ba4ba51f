package test

import "testing"

func TestAStoredConfigWithARetiredKeyStillOpens(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.write(".config/tutti/config.toml", "ssh-only = true\nx = [\"WORD=kept\"]\n")
	s.run("tutti -n 1 printenv WORD").succeeds().prints("kept\n")
}

func TestAStoredConfigWithSettingsThatDidNothingStillOpens(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.write(".config/tutti/config.toml", `umask = "077"
Report-PID = "-"
bind-to = ""
mca = ["orte_xterm 1", "btl_base_verbose 0"]
`)

	r := s.run("tutti -n 1 printenv OMPI_MCA_btl_base_verbose").exits(0).prints("0\n")
	r.mentions(`config.toml:1: umask has no effect`).mentions(`:2: report-pid has no`).mentions(`:4: orte_xterm has no`)
	s.run("tutti --no-config -n 1 --report-pid - true").exits(125)
}
