package slurm

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"strings"

	"tutti/internal/start/secure"
	"tutti/internal/start/shell"
	"tutti/internal/sys/machine"
	"tutti/internal/sys/role"
)

// AwaitParent is the start of an agent in a step: it reports its addresses, reads the secret and waits to be dialled.
// The end of its stdin means that the launcher has gone, and ends the wait with context.Canceled.
func AwaitParent(
	ctx context.Context, host string, options role.Options, stdio io.ReadWriter,
) (io.ReadWriteCloser, *secure.Secret, error) {
	say := func(word, text string) {
		_, _ = io.WriteString(stdio, shell.Report{Node: host, Word: word, Text: text}.String())
	}
	listener, err := secure.Listen(machine.OwnAddresses(), options.Interfaces, options.Ports)
	if err != nil {
		say(shell.SaysError, err.Error())
		return nil, nil, err
	}
	defer listener.Close()
	say(shell.SaysAgent, strings.Join(listener.Addresses(), " "))

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	secrets := make(chan *secure.Secret, 1)
	go func() {
		defer cancel()
		readSecret(stdio, secrets)
	}()

	select {
	case secret := <-secrets:
		conn, err := listener.Accept(ctx, secret, host)
		if err != nil {
			return nil, nil, cmp.Or(ctx.Err(), err)
		}
		return conn, secret, nil
	case <-ctx.Done():
		return nil, nil, ctx.Err()
	}
}

// readSecret reads on to the end. Around the secret may come scripts and a binary, for the nodes that lack tutti.
func readSecret(stdin io.Reader, secrets chan<- *secure.Secret) {
	reader := bufio.NewReader(stdin)
	for {
		r, err := shell.Next(reader)
		if err != nil {
			return
		}
		secret, valid := secure.ParseSecret(r.Text)
		if valid && r.Word == shell.SaysSecret && len(secrets) == 0 {
			secrets <- secret
		}
	}
}
