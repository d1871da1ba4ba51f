package test

import "testing"

func TestAStoredConfigWithARetiredKeyStillOpens(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.write(".config/tutti/config.toml", "ssh-only = true\nx = [\"WORD=kept\"]\n")
	s.run("tutti -n 1 printenv WORD").succeeds().prints("kept\n")
}
