package slurm

import (
	"strings"
	"testing"

	"tutti/internal/sys/proc"
)

func requestOf(env, flags string) Request {
	return PlugIn{Env: strings.Fields(env)}.Request(strings.Fields("srun "+flags+" app --pty"), []string{"app", "--pty"})
}

func TestWhichStepsAreSpecial(t *testing.T) {
	for flags, want := range map[string]bool{
		"": false, "-n 4 --partition=pty --exclusive --export=ALL --input=0 --job-name=tutti2": false,
		"--pty": true, "--pt": true, "--pty=5": true, "--interactive": true, "--external-launcher": true,
		"--container-image=x": true, "--job-name=tutti": true,
	} {
		if got := requestOf("SLURM_PTY_PORT=1", flags).Special; got != want {
			t.Errorf("%q: got %v", flags, got)
		}
	}

	if !requestOf("SLURM_CONTAINER=/bundle", "").Special {
		t.Error("a job's container is not special")
	}
	if !(PlugIn{}).Request(strings.Fields("srun --multi-prog file"), []string{"file", "0 app"}).Special {
		t.Error("--multi-prog is not special")
	}
}

func TestTheTasksDirectory(t *testing.T) {
	for flags, want := range map[string]string{
		"": "/own/set", "-D /a": "/a", "-D/a": "/a", "--chdir=a": "/own/a", "-D /a --chdir /b -n 2": "/b",
	} {
		if got := requestOf("SLURM_WORKING_DIR=set", flags).Dir("/own"); got != want {
			t.Errorf("%q: got %s, want %s", flags, got, want)
		}
	}
}

func TestKillOnBadExit(t *testing.T) {
	for _, c := range []struct {
		env, flags string
		want       bool
	}{
		{"", "-K", true}, {"", "-lK1", true}, {"", "--kill-on-bad-exit", true}, {"", "-K --kill-on-bad-exit=0", false},
		{"SLURM_KILL_BAD_EXIT=1", "", true}, {"SLURM_KILL_BAD_EXIT=1", "-K0", false}, {"SLURM_KILL_BAD_EXIT=0", "-k", false},
	} {
		got := requestOf(c.env, c.flags).Strictness(t.Context(), proc.Alone{})
		if got.AfterFinalize != c.want || got.SparesOutsiders == c.want {
			t.Errorf("%s %s: got %+v", c.env, c.flags, got)
		}
	}
}
