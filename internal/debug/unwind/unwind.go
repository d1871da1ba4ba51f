// Package unwind walks the stacks of another process's threads.
package unwind

import (
	"encoding/binary"
	"fmt"
	"maps"
	"os"
	"strings"
	"sync"

	"github.com/go-delve/delve/pkg/dwarf/frame"
	"github.com/go-delve/delve/pkg/dwarf/op"
	"golang.org/x/sys/unix"

	"tutti/internal/debug/frames"
	"tutti/internal/debug/symbols"
)

const (
	wordSize = 8
	// addressBits leaves out those in which arm64 signs return addresses.
	addressBits = 1<<48 - 1
)

// position is a frame's registers, by their numbers in DWARF.
type position struct {
	pc        uint64
	registers map[uint64]uint64
	// exact means that pc is no return address.
	exact bool
	// outside means that the tables say of the frame before that it has no caller.
	outside bool
}

// Process holds what the threads of one process share, so that each table is read once. Its zero value is ready.
type Process struct {
	mu     sync.Mutex
	space  symbols.Space
	tables map[objectKey]table
}

// walker follows one thread's stack.
type walker struct {
	process *Process
	memory  *os.File
	// copied is a part of the stack as it was, from the address copiedFrom.
	copied     []byte
	copiedFrom uint64
}

// Stack gives a thread's frames from the innermost out, as far as they can be followed. The calling thread must be
// its tracer, and must have stopped it.
func (p *Process) Stack(thread int) []frames.Raw { return p.BeginStack(thread)() }

// BeginStack does the part of Stack that only the tracer's thread can. The rest reads files, and may be slow.
func (p *Process) BeginStack(thread int) (rest func() []frames.Raw) {
	here, err := positionOf(thread)
	return func() []frames.Raw {
		if err != nil {
			return nil
		}
		stack, _ := p.walk(thread, here)
		return stack
	}
}

// walk also reports whether it has reached the outermost frame.
func (p *Process) walk(thread int, here position) (stack []frames.Raw, whole bool) {
	memory, err := openMemory(thread)
	if err != nil {
		return nil, false
	}
	defer memory.Close()
	return walker{process: p, memory: memory}.walk(thread, here)
}

// openMemory goes by the thread, since Yama may let a tracer open it only by the id of one that it traces.
func openMemory(thread int) (*os.File, error) {
	fd, err := unix.Open(fmt.Sprintf("/proc/%d/mem", thread), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), "memory"), nil // os.Open would make five more calls, to try Go's poller.
}

func (w walker) walk(thread int, here position) (stack []frames.Raw, whole bool) {
	p := w.process
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.space.Maps) == 0 {
		p.space = symbols.SpaceOf(thread)
	}

	// Delve panics at some damaged tables. The frames that were found before that are still right.
	defer func() { _ = recover() }()

	for range frames.MaxDepth {
		raw := p.space.Locate(here.pc, here.exact)
		if raw.Object != "" {
			stack = append(stack, raw)
		} else if !here.exact && !p.isCode(here.pc) {
			break
		}

		here = w.caller(here, raw)
		here.pc &= addressBits
	}
	return stack, here.outside
}

func (p *Process) isCode(address uint64) bool {
	m, _ := p.space.At(address)
	return m.Executable
}

// caller gives a pc of zero for the outermost frame.
func (w walker) caller(here position, raw frames.Raw) position {
	if raw.Object == "" && w.process.isCode(here.pc) { // A JIT compiler has made it, so it has no table.
		return w.byFramePointer(here)
	}
	if raw.Object == "" { // The program has called through a bad pointer.
		return w.beforeCall(here)
	}

	t := w.tableOf(raw)
	address, _ := symbols.Linked(t.segments, raw.Address)
	if !here.exact {
		address--
	}
	found := t.at(address)
	if found.rules == nil {
		return w.byFramePointer(here)
	}

	next := w.byRules(here, found.rules)
	next.exact = found.isSignal
	return next
}

// row is how to find the caller at one address. It has no rules if the table has none.
type row struct {
	rules *frame.FrameContext
	// isSignal means that a signal has interrupted the caller.
	isSignal bool
}

func (t table) at(address uint64) row {
	const maxRows = 4096
	found, known := t.rows[address]
	if known {
		return found
	}

	entry, rules, err := rulesAt(t.entries, address)
	if err == nil {
		found = row{rules, strings.Contains(entry.CIE.Augmentation, "S")}
	}
	if len(t.rows) == maxRows {
		clear(t.rows)
	}
	t.rows[address] = found
	return found
}

func rulesAt(
	entries frame.FrameDescriptionEntries, address uint64,
) (*frame.FrameDescriptionEntry, *frame.FrameContext, error) {
	entry, err := entries.FDEForPC(address)
	if err != nil {
		return nil, nil, err
	}

	blankSigningOpcodes(entry.CIE.InitialInstructions)
	blankSigningOpcodes(entry.Instructions)
	rules, err := entry.EstablishFrame(address)
	return entry, rules, err
}

func (w walker) byRules(here position, rules *frame.FrameContext) position {
	base := here.registers[rules.CFA.Reg] + uint64(rules.CFA.Offset)
	if rules.CFA.Rule == frame.RuleExpression {
		base = w.evaluate(here, rules.CFA.Expression)
	}

	next := position{registers: maps.Clone(here.registers)}
	next.registers[stackPointer] = base
	for register, rule := range rules.Regs {
		switch rule.Rule {
		case frame.RuleUndefined:
			// Delve also says this of a register that an epilogue has restored, so its value is kept. Only a frame
			// that has made a call cannot be in its epilogue.
			if register == rules.RetAddrReg && !here.exact {
				return position{outside: true}
			}
		case frame.RuleOffset:
			next.registers[register] = w.word(base + uint64(rule.Offset))
		case frame.RuleValOffset:
			next.registers[register] = base + uint64(rule.Offset)
		case frame.RuleRegister:
			next.registers[register] = here.registers[rule.Reg]
		case frame.RuleExpression:
			next.registers[register] = w.word(w.evaluate(here, rule.Expression))
		}
	}
	next.pc = next.registers[rules.RetAddrReg]
	return next
}

func (w walker) byFramePointer(here position) position {
	base := here.registers[framePointer]
	next := position{pc: w.word(base + wordSize), registers: maps.Clone(here.registers)}
	next.registers[framePointer] = w.word(base)
	next.registers[stackPointer] = base + 2*wordSize
	return next
}

func (w walker) evaluate(here position, expression []byte) uint64 {
	registers := op.NewDwarfRegisters(0, nil, binary.NativeEndian, 0, stackPointer, framePointer, 0)
	for number, value := range here.registers {
		registers.AddReg(number, op.DwarfRegisterFromUint64(value))
	}
	read := func(into []byte, address uint64) (int, error) { return w.memory.ReadAt(into, int64(address)) }
	value, _, _ := op.ExecuteStackProgram(*registers, expression, wordSize, read)
	return uint64(value)
}

// word is zero for an address that cannot be read.
func (w walker) word(address uint64) uint64 {
	offset := address - w.copiedFrom
	if offset < uint64(max(len(w.copied)-wordSize+1, 0)) {
		return binary.NativeEndian.Uint64(w.copied[offset:])
	}

	var data [wordSize]byte
	_, _ = w.memory.ReadAt(data[:], int64(address))
	return binary.NativeEndian.Uint64(data[:])
}
