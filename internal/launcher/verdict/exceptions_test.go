package verdict

import (
	"syscall"
	"testing"

	"tutti/internal/job"
	"tutti/internal/launcher/control"
	"tutti/internal/launcher/errscan"
	"tutti/internal/runtimes/framework"
)

func TestTheInstigatorIsTheFirstToRaiseAnExceptionOfItsOwn(t *testing.T) {
	v := verdictOf(control.Result{Failure: byRankZero()},
		exited(0, 1), killed(1, syscall.SIGTERM), exited(2, 1), killed(3, syscall.SIGTERM), exited(4, 1))
	v.Raised = Raised{
		rankOf(0): {Text: "lost", Fatal: true, Loss: framework.LostPeer, Order: 5},
		rankOf(1): {Text: "only logged", Order: 1},
		rankOf(2): {Text: "second", Order: 4},
		rankOf(3): {Text: "first", Fatal: true, Order: 3},
		rankOf(4): {Text: "lost", Fatal: true, Loss: framework.LostPeer, Order: 2},
	}
	if got, found := v.Instigator(); !found || got != rankOf(3) {
		t.Errorf("got %v and %v, want rank 3", got, found)
	}
	expect(t, v.Text(0), "tutti: it failed", "  also rank 2: exited with status 1")

	v.Raised[rankOf(0)] = errscan.Exception{Text: "its own", Fatal: true, Order: 5}
	if got, found := v.Instigator(); found {
		t.Errorf("got %v, want the rank that failed first by itself to keep the blame", got)
	}
}

func TestAFailureNamesTheExceptionThatEndedItsRank(t *testing.T) {
	const hint = "for a PyTorch program, add `--framework torch`, which sets LOCAL_RANK"
	noRank := errscan.Exception{Text: "KeyError: 'LOCAL_RANK' (a.py:1)"}
	noStore := errscan.Exception{Text: "Broken pipe", Fatal: true, Loss: framework.LostStore}
	for name, c := range map[string]struct {
		zero, one       control.RankState
		raised          errscan.Exception
		kind            job.Framework
		message, advice string
	}{
		"no framework":      {exited(0, 0), exited(1, 1), noRank, "", "it failed: " + noRank.Text, hint},
		"a framework":       {exited(0, 0), exited(1, 1), noRank, job.Torch, "it failed: " + noRank.Text, ""},
		"only logged":       {exited(0, 0), killed(1, syscall.SIGKILL), noRank, "", "it failed", ""},
		"rank 0 has ended":  {exited(0, 0), exited(1, 1), noStore, job.Torch, "it failed: Broken pipe", framework.StoreAdvice},
		"rank 0 has failed": {exited(0, 9), exited(1, 1), noStore, job.Torch, "it failed: Broken pipe", ""},
	} {
		v := verdictOf(control.Result{Failure: &job.Failure{Proc: new(rankOf(1)), Message: "it failed"}}, c.zero, c.one)
		v.Raised = Raised{rankOf(1): c.raised}
		if got := v.WithException(c.kind); got.Message != c.message || got.Advice != c.advice {
			t.Errorf("%s: got %q and %q", name, got.Message, got.Advice)
		}
	}
}
