package tracer

import (
	"errors"

	"golang.org/x/sys/unix"
)

// epollWait is the system call behind the C function epoll_wait.
const epollWait = unix.SYS_EPOLL_WAIT

// startOf gives the first instruction and the stack of a process that is stopped at the end of an exec.
func startOf(pid int) (entry, stack uint64, err error) {
	const codeSegment64 = 0x33
	var r unix.PtraceRegs
	err = unix.PtraceGetRegs(pid, &r)
	if err == nil && r.Cs != codeSegment64 {
		err = errors.New("it is no 64-bit program")
	}
	return r.Rip, r.Rsp, err
}

// execInstructions sets rax itself, since the exec that is ending has yet to put its result there.
func execInstructions() []byte {
	return []byte{
		0xb8, unix.SYS_EXECVE, 0, 0, 0, // mov eax, execve
		0x0f, 0x05, // syscall
		0xbf, 126, 0, 0, 0, // mov edi, 126
		0xb8, unix.SYS_EXIT_GROUP, 0, 0, 0, // mov eax, exit_group
		0x0f, 0x05, // syscall
	}
}

func setExecRegisters(pid int, arguments execArguments) error {
	var r unix.PtraceRegs
	err := unix.PtraceGetRegs(pid, &r)
	if err != nil {
		return err
	}
	r.Rdi, r.Rsi, r.Rdx = arguments.path, arguments.argv, arguments.env
	return unix.PtraceSetRegs(pid, &r)
}

// resumeWait keeps a stop from failing a system call. A traced thread is woken even by a signal that it ignores, and
// the kernel restarts all calls but a few. One with a time limit is left to fail, since it would begin its time anew.
func resumeWait(thread int) {
	var r unix.PtraceRegs
	err := unix.PtraceGetRegs(thread, &r)
	if err != nil || int64(r.Rax) != -int64(unix.EINTR) {
		return
	}

	endless := false
	switch r.Orig_rax {
	case unix.SYS_EPOLL_WAIT, unix.SYS_EPOLL_PWAIT:
		endless = int32(r.R10) < 0
	case unix.SYS_EPOLL_PWAIT2, unix.SYS_SEMTIMEDOP:
		endless = r.R10 == 0
	case unix.SYS_RT_SIGTIMEDWAIT:
		endless = r.Rdx == 0
	case unix.SYS_SEMOP:
		endless = true
	}
	if !endless {
		return
	}

	// This is the kernel's -ERESTARTNOHAND, which becomes EINTR again if a handler runs.
	const restartUnlessHandled = 1<<64 - 514
	r.Rax = restartUnlessHandled
	_ = unix.PtraceSetRegs(thread, &r)
}
