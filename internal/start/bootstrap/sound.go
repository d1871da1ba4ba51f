package bootstrap

import (
	"bufio"
	"errors"
	"fmt"
	"io"
)

// ErrGarbled is the failure of Sound.
var ErrGarbled = errors.New("it does not pass binary data on at once and unchanged")

// Sound has a shell that is waiting for its first script echo every byte, and leaves it waiting again.
// Remote shells that were made for text drop some bytes, or keep an unfinished line until the caller closes them.
func Sound(to io.Writer, from *bufio.Reader) error {
	var sample []byte
	for b := range 256 {
		sample = append(sample, byte(b))
	}
	sample = append(sample, "\r\n~.\n~~"...) // the escapes of rlogin and its heirs

	const form = `echo; echo %s %s %s; dd bs=1 count=%d 2>/dev/null; read -r s; eval "$s"` + "\n"
	_, err := fmt.Fprintf(to, form, mark, AnyNode, SaysEcho, len(sample))
	if err == nil {
		_, err = Next(from)
	}
	if err == nil {
		_, err = to.Write(sample)
	}
	if err != nil {
		return err
	}

	for i := range sample {
		b, err := from.ReadByte()
		if err != nil || b != sample[i] {
			return ErrGarbled
		}
	}
	return nil
}
