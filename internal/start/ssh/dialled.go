package ssh

import (
	"context"
	"errors"
	"io"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"tutti/internal/job"
	"tutti/internal/job/wording"
	"tutti/internal/start"
	"tutti/internal/start/bootstrap"
	"tutti/internal/start/mtls"
	"tutti/internal/sys/hostaddr"
	"tutti/internal/sys/reexec"
	"tutti/internal/sys/subprocess"
)

// Behind a remote shell that passes no stdin, the script is on the command line and the agent listens. It draws the
// secret itself and sends that on its stdout, which is as private as the login.

// errNoStdin ends a dialogue whose first script has not arrived.
var errNoStdin = errors.New("it passes no stdin")

// Session is a remote shell with an agent at its other end.
type Session struct {
	*subprocess.Helper
	// link is the Helper itself, unless the agent was dialled.
	link io.ReadWriteCloser
}

func (s *Session) Read(p []byte) (int, error)  { return s.link.Read(p) }
func (s *Session) Write(p []byte) (int, error) { return s.link.Write(p) }
func (s *Session) Close() error                { return s.link.Close() }

// dial follows the dialogue of a login whose script was on its command line.
func (l Login) dial(ctx context.Context, carrier *subprocess.Helper, heard func()) (io.ReadWriteCloser, error) {
	r, err := bootstrap.Next(carrier.Stdout)
	if err != nil {
		return nil, err
	}
	heard()

	if r.Word == bootstrap.SaysMissing {
		return nil, l.withoutStdin("this tutti is not there as "+wording.Show(l.Binary.Path), "install it there")
	}
	if r.Word != bootstrap.SaysAgent {
		return nil, l.withoutStdin(wording.Show(r.Text), "choose other ports with --port-range")
	}

	link, err := l.Dial(ctx, l.Host, r.Text)
	if err != nil && !errors.Is(err, bootstrap.ErrGarbled) {
		return nil, l.withoutStdin("its port cannot be reached: "+err.Error(), "open the ports of --port-range")
	}
	return link, err
}

func (l Login) withoutStdin(reason, otherCure string) *job.Failure {
	const form = "cannot start tutti on %s: %s passes no stdin, and %s"
	return start.Failure(l.Host, form, l.Host, wording.Show(l.Argv[0]), reason).
		Advise("have it pass stdin, as `kubectl exec -i` does and `ssh -n` does not, or %s", otherCure)
}

// Announced connects to an agent by the text of the report that Announce has sent.
func Announced(ctx context.Context, host, announcement string) (io.ReadWriteCloser, error) {
	text, addresses, _ := strings.Cut(announcement, " ")
	secret, valid := mtls.ParseSecret(text)
	if !valid {
		return nil, bootstrap.ErrGarbled
	}

	ordered := mtls.OrderAddresses(strings.Fields(addresses), hostaddr.OwnAddresses(), hostaddr.HasName(host))
	return mtls.DialAny(ctx, secret, bootstrap.AnyNode, ordered)
}

// Announce is the start of an agent that has no stdin. It gives up when nobody reads its stdout any more.
func Announce(ctx context.Context, options reexec.Options, stdout int) (io.ReadWriteCloser, error) {
	say := func(word, text string) {
		report := bootstrap.Report{Node: bootstrap.AnyNode, Word: word, Text: text}
		_, _ = unix.Write(stdout, []byte(report.String())) // If the parent has gone, the wait ends.
	}
	listener, err := mtls.Listen(hostaddr.OwnAddresses(), options.Interfaces, options.Ports)
	if err != nil {
		say(bootstrap.SaysError, err.Error())
		return nil, err
	}
	defer listener.Close()

	secret := mtls.NewSecret()
	say(bootstrap.SaysAgent, secret.Text()+" "+strings.Join(listener.Addresses(), " "))

	// The limit is for a remote shell that keeps stdout open when its caller has gone.
	const limit = 2 * time.Minute
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	go func() {
		defer cancel()
		for hungUp := 0; hungUp <= 0 && ctx.Err() == nil; {
			hungUp, _ = unix.Poll([]unix.PollFd{{Fd: int32(stdout)}}, int(time.Second.Milliseconds()))
		}
	}()
	return listener.Accept(ctx, secret, bootstrap.AnyNode)
}
