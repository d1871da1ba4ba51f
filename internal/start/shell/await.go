package shell

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"strings"

	"tutti/internal/secure"
)

// AwaitParent is the start of an agent under srun: it reports its addresses, reads the secret and waits to be
// dialled. The end of srun's stdin means that the launcher has gone, and ends the wait.
func AwaitParent(ctx context.Context, host string, stdin io.Reader, stdout io.Writer) (io.ReadWriteCloser, *secure.Secret, error) {
	listener, err := secure.Listen()
	if err != nil {
		Report(stdout, host, saysError, err.Error())
		return nil, nil, err
	}
	defer listener.Close()
	Report(stdout, host, saysAgent, strings.Join(listener.Addresses(), " "))
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	secrets := make(chan *secure.Secret, 1)
	go func() {
		defer cancel()
		// Around the secret may come scripts and a binary, for the nodes that lack tutti.
		for reader := bufio.NewReader(stdin); ; {
			r, err := nextReport(reader)
			if err != nil {
				return
			}
			if secret, valid := secure.ParseSecret(r.text); valid && r.word == saysSecret && len(secrets) == 0 {
				secrets <- secret
			}
		}
	}()
	select {
	case secret := <-secrets:
		conn, err := listener.Accept(ctx, secret, host)
		if err != nil {
			err = cmp.Or(ctx.Err(), err)
		}
		return conn, secret, err
	case <-ctx.Done():
		return nil, nil, ctx.Err()
	}
}

const saysSecret = "secret"
