package local

import (
	"regexp"
	"testing"
	"time"

	. "tutti/test/harness"
	"tutti/test/testenv"
)

// screen is a shell in a real terminal, 100 columns wide.
type screen struct{ *Shell }

func newScreen(t *testing.T) screen {
	testenv.Tool(t, "tmux")
	// Without SHELL, tmux runs the user's login shell, which for a build's account may be nologin.
	s := screen{NewShell(t, "TUTTI_OVERSUBSCRIBE=1", "LC_ALL=C.UTF-8", "SHELL=/bin/sh")}
	s.Run("PS1='$ ' tmux -S socket -f /dev/null new-session -d -x 100 -y 60 'bash --norc' >/dev/null 2>&1").Succeeds()
	t.Cleanup(func() {
		s.Run("tmux -S socket kill-server")
		s.AwaitNothingLeft()
	})
	return s
}

func (s screen) press(keys string) { s.Run("tmux -S socket send-keys " + keys).Succeeds() }

func (s screen) await(pattern string) (shown Result) {
	s.T.Helper()
	found := Within(HangLimit, func() bool {
		shown = s.Run("tmux -S socket capture-pane -p")
		return regexp.MustCompile("(?m)" + pattern).MatchString(shown.Stdout)
	})
	return shown.Check(found, "the screen to show %q", pattern)
}

func TestCtrlCIsAnsweredAtOnceOnAFreshLine(t *testing.T) {
	t.Parallel()
	s := newScreen(t)
	s.Write("deaf", "#!/bin/sh\ntrap '' INT; [ $TUTTI_RANK = 0 ] || touch deaf.1\n"+
		"until [ -e deaf.1 ]; do sleep .05; done; [ $TUTTI_RANK = 1 ] || printf 'prompt> '; exec sleep 9999\n")
	s.press("'tutti --grace 9999 -n 2 ./deaf; echo status $?' Enter")
	s.await("^prompt>")
	s.press("C-c")
	s.await(`^prompt> \^C\ntutti: stopping 2 ranks; Ctrl-C again kills them$`)
	time.Sleep(20 * time.Millisecond) // two signals within 10 ms are one, and only a test types so fast
	s.press("C-c")
	s.await(`^\^C\ntutti: interrupted by SIGINT\ntutti: killed 2 ranks that had not ended at the second SIGINT\nstatus 130`)
}

func TestProgressBarsFitTheirLines(t *testing.T) {
	t.Parallel()
	s := newScreen(t)
	s.Write("bar.py", `import os, time, tqdm
if os.environ["TUTTI_RANK"] == "1":
    while not os.path.exists("half"): time.sleep(.05)
    print("log line from 1")
else:
    for i in tqdm.trange(4, mininterval=0):
        while i == 2 and not os.path.exists("go"): time.sleep(.05)
`)
	for flags, label := range map[string]string{"": "", "-l": `\[\d\] `} {
		s.Run("rm -f half go").Succeeds()
		s.press("'clear; tutti " + flags + " -n 2 /usr/bin/python3 bar.py; echo status $?' Enter")
		s.await("2/4")
		s.Write("half", "")
		s.await("^" + label + ` 50%\|.{50,}\| 2/4 .*\]\s*\n` + label + "log line from 1$")
		s.Write("go", "")
		s.await("^" + label + `100%\|█{50,}\| 4/4 .*\]\nstatus 0`)
	}
}
