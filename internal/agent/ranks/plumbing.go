package ranks

import (
	"cmp"
	"os"
	"sync"

	"tutti/internal/agent/node"
	"tutti/internal/job"
	"tutti/internal/sys/proc"
	"tutti/internal/tree/wire"
)

// maxTerminals is how many ranks of a node get pseudo-terminals. The kernel has about 3,000 for all users.
const maxTerminals = 512

// plumbing is the descriptors that join a rank to its agent.
type plumbing struct{ stdin, stdout, stderr, pmi proc.Channel }

// ReserveFor makes room for the descriptors of some ranks: three that stay, and a connection to libpmix or a port.
func ReserveFor(ranks int) {
	const perRank, own = 4, 16
	proc.ReserveDescriptors(own + perRank*ranks)
}

// devNull is the stdin of the ranks that read none.
var devNull = sync.OnceValues(func() (*os.File, error) { return os.Open(os.DevNull) })

// terminalSize is that of the ranks' stdout, or nil if it is a pipe.
func terminalSize(setup *wire.Setup, recipe *node.Recipe) *wire.WindowSize {
	switch mode := setup.Settings.Buffering; {
	case mode == job.BufferFully:
		return nil
	case mode == job.BufferNone, mode == job.BufferLines, recipe.Terminal:
		return cmp.Or(setup.Terminal, &wire.WindowSize{Rows: 24, Columns: 80})
	}
	return setup.Terminal
}

// open makes the channels for output, and that for PMI if it is wanted. A stream with a size is a terminal.
func (p *plumbing) open(stdout, stderr *wire.WindowSize, wantsPMI bool) (err error) {
	p.stdout, err = outputChannel(stdout)
	if err == nil {
		p.stderr, err = outputChannel(stderr)
	}
	if err == nil && wantsPMI {
		p.pmi, err = proc.SocketPair()
	}
	return err
}

// outputChannel gives a pipe also where there is no terminal to be had.
func outputChannel(terminal *wire.WindowSize) (proc.Channel, error) {
	if terminal == nil {
		return proc.PipeFrom()
	}
	channel, err := proc.TerminalFrom(terminal.Rows, terminal.Columns)
	if err != nil {
		return proc.PipeFrom()
	}
	return channel, nil
}

// settle closes the child's ends, and ours too if there is no child.
func (p *plumbing) settle(started bool) {
	for _, channel := range []proc.Channel{p.stdin, p.stdout, p.stderr, p.pmi} {
		if started {
			channel.Handed()
		} else {
			channel.Discard()
		}
	}
}
