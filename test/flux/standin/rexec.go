package main

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"tutti/internal/job"
	"tutti/internal/sys/deadlines"
)

const network = "unixpacket"

// request has a broker start a process. Its three streams come with it. Each further message is the number of a
// signal, and the only answer is the exit status.
type request struct {
	Argv []string
	Env  job.Env
	Dir  string
}

// server is the part of a broker that starts processes, each in a group of its own.
type server struct {
	uri      string
	listener *net.UnixListener
	life     context.Context
	end      context.CancelFunc
	clients  sync.WaitGroup
}

func serve(in instance, rank int) *server {
	listener, err := net.ListenUnix(network, &net.UnixAddr{Name: in.socket(rank)})
	must(err)
	s := &server{uri: in.uri(rank), listener: listener}
	s.life, s.end = context.WithCancel(context.Background())

	s.clients.Go(func() {
		for {
			conn, err := listener.AcceptUnix()
			if err != nil {
				return
			}
			s.clients.Go(func() { s.run(conn) })
		}
	})
	return s
}

// shutDown sends each process one SIGTERM, and leaves those that outlast it.
func (s *server) shutDown() {
	_ = s.listener.Close()
	s.end()
	deadlines.WaitFor(&s.clients, 5*time.Second)
}

// run kills the process if its client goes away.
func (s *server) run(conn *net.UnixConn) {
	defer func() { _ = conn.Close() }()
	cmd, err := s.start(conn)
	if err != nil {
		return
	}

	running, exited := context.WithCancel(context.Background())
	send := func(signal syscall.Signal) {
		if running.Err() == nil {
			_ = syscall.Kill(-cmd.Process.Pid, signal)
		}
	}
	defer context.AfterFunc(s.life, func() { send(syscall.SIGTERM) })()
	go func() {
		defer send(syscall.SIGKILL)
		for number, err := readByte(conn); err == nil; number, err = readByte(conn) {
			send(syscall.Signal(number))
		}
	}()

	status := statusOf(cmd)
	exited()
	_, _ = conn.Write([]byte{byte(status)})
}

func (s *server) start(conn *net.UnixConn) (*exec.Cmd, error) {
	text, rights := make([]byte, 1<<17), make([]byte, syscall.CmsgSpace(3*4))
	length, _, _, _, err := conn.ReadMsgUnix(text, rights)
	if err != nil || length == 0 {
		return nil, errors.New("the client has only looked whether this broker is up")
	}
	var r request
	must(json.Unmarshal(text[:length], &r))
	messages, err := syscall.ParseSocketControlMessage(rights)
	must(err)
	descriptors, err := syscall.ParseUnixRights(&messages[0])
	must(err)

	var streams []*os.File
	for _, fd := range descriptors {
		streams = append(streams, os.NewFile(uintptr(fd), "stream"))
	}
	defer closeAll(streams...)

	cmd := exec.Command(r.Argv[0], r.Argv[1:]...)
	cmd.Env, cmd.Dir = r.Env.With(job.Env{"FLUX_URI=" + s.uri}), r.Dir
	cmd.Stdin, cmd.Stdout, cmd.Stderr = streams[0], streams[1], streams[2]
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return cmd, cmd.Start()
}

func closeAll(files ...*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}

func readByte(conn net.Conn) (byte, error) {
	var one [1]byte
	_, err := conn.Read(one[:])
	return one[0], err
}

// remote is a process that a broker has been asked for.
type remote struct{ conn *net.UnixConn }

func (in instance) start(rank int, r request, stdin, stdout, stderr *os.File) (remote, error) {
	conn, err := net.DialUnix(network, nil, &net.UnixAddr{Name: in.socket(rank)})
	if err != nil {
		return remote{}, err
	}
	text, err := json.Marshal(r)
	must(err)
	_, _, err = conn.WriteMsgUnix(text, syscall.UnixRights(int(stdin.Fd()), int(stdout.Fd()), int(stderr.Fd())), nil)
	return remote{conn}, err
}

func (r remote) signal(signal syscall.Signal) { _, _ = r.conn.Write([]byte{byte(signal)}) }

// wait fails if the broker has gone.
func (r remote) wait() (int, error) {
	status, err := readByte(r.conn)
	return int(status), err
}
