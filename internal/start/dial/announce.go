package dial

import (
	"context"
	"io"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"tutti/internal/start/bootstrap"
	"tutti/internal/start/mtls"
	"tutti/internal/sys/hostaddr"
	"tutti/internal/sys/reexec"
)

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
