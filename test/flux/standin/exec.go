package main

import (
	"bufio"
	"bytes"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"
)

// execute is flux exec. Each process gets the caller's variables and all of stdin. Stdout is buffered, stderr is not,
// and both lose what follows a NUL.
func execute(args []string) int {
	in, _ := connect()
	flags := flag.NewFlagSet("exec", flag.ExitOnError)
	ranks, dir := flags.String("rank", fmt.Sprint("0-", len(in.Nodes)-1), ""), flags.String("dir", workingDir(), "")
	must(flags.Parse(args))
	setName("flux-exec")
	passed := make(chan os.Signal, 1)
	signal.Notify(passed, syscall.SIGINT, syscall.SIGTERM)

	e := &execution{request: request{Argv: flags.Args(), Env: os.Environ(), Dir: *dir}, stdout: bufio.NewWriter(os.Stdout)}
	for _, rank := range members(*ranks) {
		e.start(in, rank)
	}
	go e.copyStdin()
	go func() {
		for received := range passed {
			for _, process := range e.processes {
				process.signal(received.(syscall.Signal))
			}
		}
	}()

	e.running.Wait()
	must(e.stdout.Flush())
	return slices.Max(e.statuses)
}

func workingDir() string {
	dir, err := os.Getwd()
	must(err)
	return dir
}

// execution is the processes of one flux exec.
type execution struct {
	request   request
	processes []remote
	stdins    []*os.File
	running   sync.WaitGroup

	mu       sync.Mutex
	stdout   *bufio.Writer
	statuses []int
}

func pipe() (reader, writer *os.File) {
	reader, writer, err := os.Pipe()
	must(err)
	return reader, writer
}

func (e *execution) start(in instance, rank int) {
	theirStdin, stdin := pipe()
	stdout, theirStdout := pipe()
	stderr, theirStderr := pipe()
	defer closeAll(theirStdin, theirStdout, theirStderr)
	process, err := in.start(rank, e.request, theirStdin, theirStdout, theirStderr)
	if err != nil {
		e.ended(rank, 0, err)
		return
	}

	e.processes, e.stdins = append(e.processes, process), append(e.stdins, stdin)
	e.running.Go(func() { e.copyOutput(e.stdout, stdout) })
	e.running.Go(func() { e.copyOutput(os.Stderr, stderr) })
	e.running.Go(func() {
		status, err := process.wait()
		if err != nil {
			closeAll(stdin, stdout, stderr)
		}
		e.ended(rank, status, err)
	})
}

func (e *execution) ended(rank, status int, lost error) {
	const noHost = 68
	e.mu.Lock()
	defer e.mu.Unlock()
	if lost != nil {
		fmt.Fprintf(os.Stderr, "flux-exec: Error: rank %d: %s: No route to host\n", rank, e.request.Argv[0])
		status = noHost
	}
	e.statuses = append(e.statuses, status)
}

func (e *execution) copyStdin() {
	defer closeAll(e.stdins...)
	eachPiece(os.Stdin, func(piece []byte) {
		for _, stdin := range e.stdins {
			_, _ = stdin.Write(piece)
		}
	})
}

func (e *execution) copyOutput(to io.Writer, from io.Reader) {
	eachPiece(from, func(piece []byte) {
		text, _, _ := bytes.Cut(piece, []byte{0})
		e.mu.Lock()
		defer e.mu.Unlock()
		_, _ = to.Write(text)
	})
}

func eachPiece(from io.Reader, take func([]byte)) {
	buffer := make([]byte, 1<<16)
	for length, err := from.Read(buffer); err == nil; length, err = from.Read(buffer) {
		take(buffer[:length])
	}
}
