package slurm

import (
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"tutti/internal/job"
	"tutti/internal/start"
	"tutti/internal/start/dial"
	"tutti/internal/sys/proc"
	"tutti/internal/sys/reexec"
)

const (
	// prologue starts a stand-in for srun, which records its arguments and its environment.
	prologue = `[ "$1" = --version ] && { echo slurm 24.05.1; exit; }
printf '%s\n' "$@" >>"$0.args"; env >"$0.env"
`
	bothListen = `say n2 agent eth0=192.0.2.2:9 lo=127.0.0.1:9; say n1 agent lo=127.0.0.1:8; `
	// untilClosed keeps what the tasks were told.
	untilClosed = `cat >"$0.stdin"; `
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func install(t *testing.T, path, script string) {
	must(t, os.WriteFile(path, []byte("#!/bin/sh\nsay() { echo \"@@tutti@@ $*\"; }\n"+script), 0o700))
}

// withSrun returns a method whose srun and scontrol are scripts in the method's Dir.
func withSrun(t *testing.T, script string) *Method {
	dir := t.TempDir()
	install(t, dir+"/srun", "PATH=/usr/bin:/bin\n"+prologue+script)
	install(t, dir+"/scontrol", `echo "SwitchParameters = single_node_vni=user"`)
	install(t, dir+"/tutti", "")
	return New(start.Config{
		Processes: proc.Alone{}, Binary: reexec.At(dir + "/tutti"), Dir: dir, Remote: job.Remote{Timeout: time.Minute},
		Env: job.Env{"PATH=" + dir, "SLURM_CONF=/site", "SLURM_NTASKS=64"},
	}, stepJob{ID: "7"})
}

func twoNodes() []start.Route { return []start.Route{{Node: 0, Host: "n1"}, {Node: 1, Host: "n2"}} }

func started(t *testing.T, script string) *Method {
	t.Helper()
	m, _ := startedWave(t, script)
	return m
}

func startedWave(t *testing.T, script string) (*Method, start.Wave) {
	t.Helper()
	m := withSrun(t, script)
	wave, err := m.Start(t.Context(), twoNodes())
	must(t, err)
	return m, wave
}

func recorded(t *testing.T, m *Method, kind string) string {
	t.Helper()
	text, err := os.ReadFile(m.Config.Dir + "/srun." + kind)
	must(t, err)
	return string(text)
}

func TestEachRouteGetsTheAddressesOfItsHost(t *testing.T) {
	m := withSrun(t, bothListen+untilClosed)
	got, err := m.Start(t.Context(), twoNodes())
	must(t, err)
	m.Close(t.Context(), start.Aftermath{})

	want := twoNodes()
	want[0].Addresses = []string{"lo=127.0.0.1:8"}
	want[1].Addresses = []string{"eth0=192.0.2.2:9", "lo=127.0.0.1:9"}
	if !reflect.DeepEqual(got.Routes, want) {
		t.Errorf("got %+v", got)
	}
}

func TestSrunGetsFewVariablesAndTheSecretOnlyOnStdin(t *testing.T) {
	m := started(t, bothListen+untilClosed)
	m.Close(t.Context(), start.Aftermath{})

	env, secret := recorded(t, m, "env"), m.Secret.Text()
	if !strings.Contains(env, "SLURM_CONF=/site\n") || strings.Contains(env, "SLURM_NTASKS") {
		t.Errorf("its environment is %q", env)
	}
	echoes := []string{"SLURM_*", "SRUN_*", "PATH", "SLURM_CONF"}
	if !slices.Equal(m.Traits().Echoes, echoes) {
		t.Errorf("got the echoes %q, want %q", m.Traits().Echoes, echoes)
	}
	if recorded(t, m, "stdin") != "\n@@tutti@@ - secret "+secret+"\n" {
		t.Errorf("its stdin is %q", recorded(t, m, "stdin"))
	}
	if strings.Contains(env+recorded(t, m, "args"), secret) {
		t.Error("other users can read the secret")
	}
}

func TestTheSecretIsRepeatedAfterARoundOfScripts(t *testing.T) {
	m := started(t, `say n1 agent lo=127.0.0.1:8; say n2 send; say n2 agent lo=127.0.0.1:9; `+untilClosed)
	m.Close(t.Context(), start.Aftermath{})

	binary, err := os.ReadFile(m.Config.Binary.Path)
	must(t, err)
	got := recorded(t, m, "stdin")
	if got != dial.Admission(m.Secret)+string(binary)+dial.Admission(m.Secret) {
		t.Errorf("got %q", got)
	}
}

func TestExplainDoesNotWaitForAnExplanation(t *testing.T) {
	m := started(t, bothListen+untilClosed+`say n2 fate it fell`)

	// In the bubble, a wait either moves the clock or never ends.
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		for _, method := range []start.Method{m, New(m.Config, stepJob{ID: "7"})} {
			got := method.Explain("n1") + method.Explain("n2")
			if got != "" || time.Since(began) != 0 {
				t.Errorf("%T gave %q after %v", method, got, time.Since(began))
			}
		}
	})

	m.Close(t.Context(), start.Aftermath{})
	if m.Explain("n1") != "" || m.Explain("n2") != "it fell" {
		t.Errorf("in the end, got %q and %q", m.Explain("n1"), m.Explain("n2"))
	}
}

func TestTheEndOfAStepIsExplained(t *testing.T) {
	const failed = "exited with status 1"
	for _, c := range []struct{ script, explanation, fate string }{
		{`echo "STEP 7.0 CANCELLED AT 12:00 DUE TO TIME LIMIT" >&2; exit 1`, "the Slurm job reached its time limit", failed},
		{`echo "STEP 7.0 CANCELLED AT 12:00" >&2; exit 1`, "the Slurm job or its step was cancelled", failed},
		{`say n1 fate it fell >&2; exit 1`, "it fell", failed},
		{`kill -9 $$`, "srun was killed by SIGKILL", "was killed by SIGKILL"},
	} {
		m, wave := startedWave(t, bothListen+c.script)
		loss := <-wave.Loss
		m.Close(t.Context(), start.Aftermath{})

		if loss.Message != "lost n[1-2]: srun "+c.fate || loss.Cause != job.CauseNodeLost {
			t.Errorf("%s: the loss is %+v", c.script, *loss)
		}
		if m.Explain("n1") != c.explanation {
			t.Errorf("%s: got %q", c.script, m.Explain("n1"))
		}
	}
}

func TestAStepThatDoesNotStartNamesTheSilentNodes(t *testing.T) {
	const oneListens = `say n1 agent lo=127.0.0.1:8; printf 'srun: error: %s\n' first second >&2`
	for script, want := range map[string]string{
		oneListens:                "srun could not start tutti on n2: first",
		`echo refused >&2`:        "srun could not start tutti on n[1-2]: refused",
		`say n2 fate it fell >&2`: "srun could not start tutti on n[1-2]: it fell",
		`say n2 error no room`:    "cannot start tutti on n2: no room",
	} {
		_, err := withSrun(t, script).Start(t.Context(), twoNodes())
		if err == nil || err.Error() != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestASilentStepIsGivenUp(t *testing.T) {
	m := withSrun(t, untilClosed)
	m.Config.Remote.Timeout = 40 * time.Millisecond

	_, err := m.Start(t.Context(), twoNodes())
	if err == nil || err.Error() != "srun could not start tutti on n[1-2]: no answer for 40ms (--node-timeout)" {
		t.Errorf("got %v", err)
	}
}

func TestAnUnknownSrunIsRefused(t *testing.T) {
	m := withSrun(t, "")
	install(t, m.Config.Dir+"/srun", "echo a wrapper")

	_, err := m.Start(t.Context(), twoNodes())
	if err == nil || err.Error() != `cannot start a step of Slurm job 7: srun --version printed "a wrapper"` {
		t.Errorf("got %v", err)
	}
}

func TestLostNodesAreSweptUnlessOneIsSilent(t *testing.T) {
	for silent, want := range map[bool]int{false: 1, true: 0} {
		m := started(t, bothListen+untilClosed)
		m.Close(t.Context(), start.Aftermath{Lost: []string{"n2"}, Silent: silent})

		args := recorded(t, m, "args")
		if strings.Count(args, "\n--nodelist=n2\n--nodes=1\n") != want {
			t.Errorf("with Silent %v, srun got %q", silent, args)
		}
	}
}

func TestOneNodeAsksForAVNIWhereTheSiteAllowsIt(t *testing.T) {
	m := withSrun(t, "")
	got, err := m.shapeFor(t.Context(), twoNodes()[:1])
	if err != nil || !slices.Contains(got.flags(), "--network=single_node_vni") {
		t.Errorf("got %q, %v", got.flags(), err)
	}
}
