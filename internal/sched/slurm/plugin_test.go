package slurm

import (
	"strings"
	"testing"
)

// requestOf takes the variables and the lines of slurm.conf as one text.
func requestOf(settings, flags string) Request {
	line, all := strings.Fields("srun "+flags+" app --pty"), strings.Fields(settings)
	return PlugIn{Env: all}.Request(line, []string{"app", "--pty"}, all)
}

func TestWhichStepsAreSpecial(t *testing.T) {
	for flags, want := range map[string]bool{
		"": false, "-n 4 --partition=pty --exclusive --export=ALL --input=0 --job-name=tutti2": false,
		"--pty": true, "--pt": true, "--pty=5": true, "--interactive": true, "--external-launcher": true,
		"--container-image=x": true, "--job-name=tutti": true, "--wait-for-children": true,
	} {
		if got := requestOf("SLURM_PTY_PORT=1", flags).Special; got != want {
			t.Errorf("%q: got %v", flags, got)
		}
	}

	if !requestOf("SLURM_CONTAINER=/bundle", "").Special {
		t.Error("a job's container is not special")
	}
	if !(PlugIn{}).Request(strings.Fields("srun --multi-prog file"), []string{"file", "0 app"}, nil).Special {
		t.Error("--multi-prog is not special")
	}
}

func TestTheTasksDirectory(t *testing.T) {
	for flags, want := range map[string]string{
		"": "/own/set", "-D /a": "/a", "-lD/a": "/a", "--chdir=a": "/own/a", "-D /a --chdir /b -n 2": "/b",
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
		{"KillOnBadExit=1", "", true}, {"KillOnBadExit=1", "-K0", false}, {"KillOnBadExit=1 SLURM_KILL_BAD_EXIT=0", "", false},
	} {
		got := requestOf(c.env, c.flags).Strictness()
		if got.AfterFinalize != c.want || got.SparesOutsiders == c.want {
			t.Errorf("%s %s: got %+v", c.env, c.flags, got)
		}
	}
}

func TestWhatTuttiCannotGiveAStep(t *testing.T) {
	for _, c := range []struct{ settings, flags, want string }{
		{"WaitTime=0", "-w n1 --whole -K", ""}, {"WaitTime=5", "--wait=0", ""}, {"WaitTime=5 SLURM_WAIT=0", "", ""},
		{"WaitTime=5", "", "--wait"}, {"SLURM_WAIT=5", "", "--wait"}, {"", "-lW5", "--wait"}, {"", "--wait 5", "--wait"},
		{"", "-k", "--no-kill"}, {"", "--no-kill", "--no-kill"}, {"SLURM_NO_KILL=1", "--no-kill=off", ""},
	} {
		got := requestOf(c.settings, c.flags).Obstacle()
		if !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%s %s: got %q", c.settings, c.flags, got)
		}
	}
}
