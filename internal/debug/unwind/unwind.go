// Package unwind walks the stack of a thread that the calling thread traces, and that is stopped.
package unwind

import (
	"debug/elf"
	"encoding/binary"
	"fmt"
	"maps"
	"os"
	"strings"

	"github.com/go-delve/delve/pkg/dwarf/frame"
	"github.com/go-delve/delve/pkg/dwarf/op"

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
}

type walker struct {
	memory *os.File
	tables map[string]table
}

// table says how each function of an object keeps its caller's registers.
type table struct {
	opened  *os.File
	file    *elf.File
	entries frame.FrameDescriptionEntries
}

// Stack gives the frames from the innermost out, as far as they can be followed.
func Stack(thread int) (stack []frames.Raw) {
	here, err := positionOf(thread)
	if err != nil {
		return nil
	}
	memory, err := os.Open(fmt.Sprintf("/proc/%d/mem", thread))
	if err != nil {
		return nil
	}
	defer memory.Close()
	mapped := symbols.MapsOf(thread)

	w := walker{memory: memory, tables: map[string]table{}}
	defer w.close()
	for range frames.MaxDepth {
		raw := mapped.Locate(here.pc, here.exact)
		if raw.Object != "" {
			stack = append(stack, raw)
		} else if !here.exact {
			break
		}

		here = w.caller(here, raw)
		here.pc &= addressBits
	}
	return stack
}

// caller gives a pc of zero for the outermost frame.
func (w walker) caller(here position, raw frames.Raw) position {
	if raw.Object == "" { // a call through a bad pointer
		return w.beforeCall(here)
	}
	t := w.tableOf(raw)
	if t.file == nil {
		return w.byFramePointer(here)
	}

	address, _ := symbols.Linked(t.file, raw.Address)
	if !here.exact {
		address--
	}
	entry, rules, err := rulesAt(t.entries, address)
	if err != nil {
		return w.byFramePointer(here)
	}

	next := w.byRules(here, rules)
	next.exact = strings.Contains(entry.CIE.Augmentation, "S") // it was interrupted by a signal
	return next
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
			delete(next.registers, register)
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
	var data [wordSize]byte
	_, _ = w.memory.ReadAt(data[:], int64(address))
	return binary.NativeEndian.Uint64(data[:])
}

func (w walker) tableOf(raw frames.Raw) table {
	t, known := w.tables[raw.Object]
	if !known {
		t = readTable(raw)
		w.tables[raw.Object] = t
	}
	return t
}

func readTable(raw frames.Raw) table {
	opened, err := symbols.Open(raw)
	if err != nil {
		return table{}
	}
	file, err := elf.NewFile(opened)
	if err != nil {
		return table{opened: opened}
	}
	section := file.Section(".eh_frame")
	if section == nil {
		return table{opened: opened, file: file}
	}

	data, _ := section.Data()
	return table{opened, file, parseTable(data, file.ByteOrder, section.Addr)}
}

func parseTable(section []byte, order binary.ByteOrder, address uint64) frame.FrameDescriptionEntries {
	dropKeyLetters(section, order)
	entries, _ := frame.Parse(section, order, 0, wordSize, address)
	return frame.FrameDescriptionEntries{}.Append(entries) // which sorts them
}

func (w walker) close() {
	for _, t := range w.tables {
		if t.opened != nil {
			_ = t.opened.Close()
		}
	}
}
