package bootstrap

import (
	"context"
	"errors"
	"io"

	"tutti/internal/job"
	"tutti/internal/job/wording"
	"tutti/internal/start"
	"tutti/internal/sys/subprocess"
)

// Behind a remote shell that passes no stdin, the script is on the command line and the agent listens. It draws the
// secret itself and sends that on its stdout, which is as private as the login.

// errNoStdin ends a dialogue whose first script has not arrived.
var errNoStdin = errors.New("it passes no stdin")

// dial follows the dialogue of a login whose script was on its command line.
func (l Login) dial(ctx context.Context, carrier *subprocess.Helper, heard func()) (io.ReadWriteCloser, error) {
	r, err := Next(carrier.Stdout)
	if err != nil {
		return nil, err
	}
	heard()

	if r.Word == SaysMissing {
		return nil, l.withoutStdin("this tutti is not there as "+wording.Show(l.Binary.Path), "install it there")
	}
	if r.Word != SaysAgent {
		return nil, l.withoutStdin(wording.Show(r.Text), "choose other ports with --port-range")
	}

	link, err := l.Dial(ctx, l.Host, r.Text)
	if err != nil && !errors.Is(err, ErrGarbled) {
		return nil, l.withoutStdin("its port cannot be reached: "+err.Error(), "open the ports of --port-range")
	}
	return link, err
}

func (l Login) withoutStdin(reason, otherCure string) *job.Failure {
	const form = "cannot start tutti on %s: %s passes no stdin, and %s"
	return start.Failure(l.Host, form, l.Host, wording.Show(l.Argv[0]), reason).
		Advise("have it pass stdin, as `kubectl exec -i` does and `ssh -n` does not, or %s", otherCure)
}
