package main

import (
	"bufio"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
)

// pmiServer is the PMI-1 of one shell. It has no name service, and shows other nodes' keys only after a barrier.
type pmiServer struct {
	job   fluxJob
	index int

	mu             sync.Mutex
	known, pending map[string]string
	// entered counts the tasks that wait for passed, and round the barriers before this one.
	entered, round int
	passed         chan struct{}
}

func newPMIServer(j fluxJob, index int) *pmiServer {
	s := &pmiServer{job: j, index: index, known: map[string]string{}, pending: map[string]string{}}
	s.passed = make(chan struct{})
	if j.shellOption("pmi-simple.nomap") == "" {
		s.known["PMI_process_mapping"] = j.mapping()
	}
	return s
}

// attach serves a task that has yet to start.
func (s *pmiServer) attach(task *exec.Cmd, rank int) {
	if s.job.shellOption("pmi") == "off" {
		return
	}
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	must(err)
	task.ExtraFiles = []*os.File{os.NewFile(uintptr(ends[1]), "PMI")}
	task.Env = append(task.Env, s.job.pmiEnv(rank)...)

	go func(conn *os.File) {
		for requests := bufio.NewScanner(conn); requests.Scan(); {
			_, _ = fmt.Fprintln(conn, s.answer(requests.Text()))
		}
	}(os.NewFile(uintptr(ends[0]), "PMI"))
}

func (s *pmiServer) answer(request string) string {
	request, value, _ := strings.Cut(request, " value=")
	fields := strings.Fields(request)
	switch option(fields, "cmd=") {
	case "init":
		if option(fields, "pmi_version=") != "1" {
			return "cmd=response_to_init rc=-1"
		}
		return "cmd=response_to_init rc=0 pmi_version=1 pmi_subversion=1"
	case "get_my_kvsname":
		return "cmd=my_kvsname rc=0 kvsname=" + s.job.id()
	case "put":
		return "cmd=put_result " + s.put(option(fields, "key="), value)
	case "get":
		return "cmd=get_result " + s.get(option(fields, "key="))
	case "barrier_in":
		<-s.enter()
		return "cmd=barrier_out rc=0"
	case "finalize":
		return "cmd=finalize_ack rc=0"
	}
	fail("PMI-1 wire protocol error: %s", request)
	return ""
}

func (s *pmiServer) put(key, value string) string {
	const maxKey, maxValue = 64, 1024
	if len(key) >= maxKey || len(value) >= maxValue {
		return "rc=7"
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	s.known[key], s.pending[key] = value, value
	return "rc=0"
}

func (s *pmiServer) get(key string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	value, found := s.known[key]
	if !found {
		return "rc=4"
	}
	return "rc=0 value=" + value
}

// enter returns a channel that is closed when all tasks of the job have entered.
func (s *pmiServer) enter() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	passed := s.passed
	s.entered++
	if s.entered < s.job.TasksPerNode {
		return passed
	}

	s.exchange()
	close(passed)
	s.entered, s.round, s.passed = 0, s.round+1, make(chan struct{})
	return passed
}

// exchange goes through files, in the place of Flux's network.
func (s *pmiServer) exchange() {
	file := func(index int) string { return fmt.Sprintf("%s/pmi.%d.%d", s.job.Dir, s.round, index) }
	store(file(s.index), s.pending)
	clear(s.pending)

	for index := range s.job.Nodes {
		await(func() bool { return exists(file(index)) })
		var theirs map[string]string
		load(file(index), &theirs)
		maps.Copy(s.known, theirs)
	}
}
