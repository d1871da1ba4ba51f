// Package standin serves an MPICH program that was started without a launcher, and has since come to need one.
//
// Such a program listens on a port and runs `mpiexec -pmi_args PORT ...`. tutti then launches one rank, which stands in
// for the program: it passes the program's PMI requests from its stdin to its agent, and the replies to its stdout.
// So the launch can put that rank on any node, and needs no connection of its own for it.
package standin

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"

	"tutti/internal/job"
)

// Relay is the rank's program. It returns at the end of its stdin, which follows the end of the user's program.
func Relay(env job.Env, requests io.Reader, replies io.Writer) error {
	toAgent, fromAgent, err := reachAgent(env)
	if err != nil {
		return fmt.Errorf("reach the PMI server: %w", err)
	}

	go func() { _, _ = io.Copy(replies, fromAgent) }() // It ends with the process.
	_, err = io.Copy(toAgent, requests)
	return err
}

func reachAgent(env job.Env) (io.Writer, io.Reader, error) {
	fd, err := strconv.Atoi(env.Get("PMI_FD"))
	if err == nil {
		socket := os.NewFile(uintptr(fd), "PMI_FD")
		return socket, socket, nil
	}
	if !env.Has("PMI_PORT") {
		return nil, nil, errors.New("only tutti itself starts a stand-in")
	}

	conn, err := net.Dial("tcp", env.Get("PMI_PORT"))
	if err != nil {
		return nil, nil, err
	}
	_, err = fmt.Fprintf(conn, "cmd=initack pmiid=%s\n", env.Get("PMI_ID"))

	// The greeting has the size, the rank and a flag, none of which the user's program has asked for.
	const greetingLines = 4
	replies := bufio.NewReader(conn)
	for line := 0; line < greetingLines && err == nil; line++ {
		_, err = replies.ReadString('\n')
	}
	return conn, replies, err
}
