package dial

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"strings"

	"tutti/internal/start/bootstrap"
	"tutti/internal/start/mtls"
	"tutti/internal/sys/hostaddr"
	"tutti/internal/sys/reexec"
)

// AwaitParent reports an agent's addresses, reads the secret and waits to be dialled. The end of its stdin means that
// the launcher has gone, and ends the wait with context.Canceled.
func AwaitParent(
	ctx context.Context, options reexec.Options, stdio io.ReadWriter,
) (io.ReadWriteCloser, *mtls.Secret, error) {
	say := func(word, text string) {
		_, _ = io.WriteString(stdio, bootstrap.Report{Node: options.Node, Word: word, Text: text}.String())
	}
	listener, err := mtls.Listen(hostaddr.OwnAddresses(), options.Interfaces, options.Ports)
	if err != nil {
		say(bootstrap.SaysError, err.Error())
		return nil, nil, err
	}
	defer listener.Close()
	say(bootstrap.SaysAgent, strings.Join(listener.Addresses(), " "))

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	secrets := make(chan *mtls.Secret, 1)
	go func() {
		defer cancel()
		readSecret(stdio, secrets)
	}()

	select {
	case secret := <-secrets:
		conn, err := listener.Accept(ctx, secret, options.Node)
		if err != nil {
			return nil, nil, cmp.Or(ctx.Err(), err)
		}
		return conn, secret, nil
	case <-ctx.Done():
		return nil, nil, ctx.Err()
	}
}

// readSecret reads on to the end. Around the secret may come scripts and a binary, for the nodes that lack tutti.
func readSecret(stdin io.Reader, secrets chan<- *mtls.Secret) {
	reader := bufio.NewReader(stdin)
	for {
		r, err := bootstrap.Next(reader)
		if err != nil {
			return
		}
		secret, valid := mtls.ParseSecret(r.Text)
		if valid && r.Word == bootstrap.SaysSecret && len(secrets) == 0 {
			secrets <- secret
		}
	}
}
