package errscan

import (
	"strings"
	"testing"

	"tutti/internal/runtimes/framework"
)

const (
	inPyTorch = `Traceback (most recent call last):
  File "/work/train.py", line 6, in <module>
    step()
  File "/work/train.py", line 5, in step
    dist.all_reduce(total)
  File "/env/lib/python3.12/site-packages/torch/distributed/distributed_c10d.py", line 3252, in all_reduce
    work.wait()
`
	closedByPeer = "RuntimeError: [/src/third_party/gloo/gloo/transport/tcp/pair.cc:553] Connection closed by peer " +
		"[127.0.0.1]:38107. This is typically caused by a remote worker crashing.\n"
	handling = "\nDuring handling of the above exception, another exception occurred:\n\n"
)

// uncaught gives a traceback as PyTorch prints it once there is a group.
func uncaught(text string) (prefixed string) {
	for line := range strings.Lines(text) {
		if line != "\n" {
			prefixed += "[rank12]: "
		}
		prefixed += line
	}
	return prefixed
}

func TestAnExceptionIsReadThroughPyTorchsPrefix(t *testing.T) {
	const bad, own = inPyTorch + "ValueError: bad\n", "ValueError: bad (train.py:5)"
	for name, c := range map[string]struct {
		text string
		want Exception
	}{
		"no prefix":               {bad, Exception{Text: own}},
		"a prefix":                {uncaught(bad), Exception{Text: own, Fatal: true}},
		"after a progress bar":    {strings.Repeat("\r 5%|#   |", 99) + uncaught(bad), Exception{Text: own, Fatal: true}},
		"before one at exit":      {uncaught(bad) + inPyTorch + "OSError: late\n", Exception{Text: own, Fatal: true}},
		"a line of PyTorch's log": {"[rank1]:[W101 ProcessGroup.cpp:12] Warning: slow\n[rank1]: a note\n", Exception{}},
		"in installed code alone": {
			strings.ReplaceAll(bad, "/work/train.py", "/env/bin/train"),
			Exception{Text: "ValueError: bad (distributed_c10d.py:3252)"},
		},
		"a lost peer": {
			uncaught(inPyTorch + closedByPeer),
			Exception{
				Text:  "RuntimeError: Connection closed by peer [127.0.0.1]:38107 (train.py:5)",
				Fatal: true, Loss: framework.LostPeer,
			},
		},
		"raised for a lost peer": {
			uncaught(inPyTorch + closedByPeer + handling + bad), Exception{Text: own, Fatal: true, Loss: framework.LostPeer},
		},
		"after a lost peer was outlived": {inPyTorch + closedByPeer + uncaught(bad), Exception{Text: own, Fatal: true}},
		"the program's own connection": {
			inPyTorch + "BrokenPipeError: Broken pipe\n", Exception{Text: "BrokenPipeError: Broken pipe (train.py:5)"},
		},
	} {
		d := New(true)
		say(d, 0, c.text)
		got := d.ExceptionOf(rank(0))
		got.Order = 0
		if got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestLostConnectionsAreNotSummedUp(t *testing.T) {
	d := New(true)
	say(d, 2, uncaught(inPyTorch+"ValueError: bad\n"))
	say(d, 0, uncaught(inPyTorch+closedByPeer))
	say(d, 1, uncaught(inPyTorch+closedByPeer))

	if got := d.Exceptions(); len(got) != 1 || got[0].Ranks[0] != 2 {
		t.Errorf("got %+v, want only rank 2's", got)
	}
	if first, later := d.ExceptionOf(rank(2)), d.ExceptionOf(rank(0)); first.Order >= later.Order {
		t.Errorf("got %+v and then %+v, want a rising order", first, later)
	}
}
