package unwind

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"

	"github.com/go-delve/delve/pkg/dwarf/frame"
	"pgregory.net/rapid"
)

const sectionAddress, functionAddress = 0x2000, 0x1000

// arm64Table gives an .eh_frame for one function of 64 bytes, as a compiler for arm64 lays it out.
func arm64Table(augmentation string, instructions ...byte) []byte {
	const codeUnit, dataUnitMinus8, returnRegister, fourByteAddresses, sp = 4, 0x78, 30, 0x03, 31
	word := func(n int) []byte { return binary.LittleEndian.AppendUint32(nil, uint32(n)) }

	cie := slices.Concat(word(0), []byte{1}, []byte(augmentation),
		[]byte{0, codeUnit, dataUnitMinus8, returnRegister, 1, fourByteAddresses, frame.DW_CFA_def_cfa, sp, 0})
	fde := slices.Concat(word(len(cie)+8), word(functionAddress), word(64), []byte{0}, instructions)
	return slices.Concat(word(len(cie)), cie, word(len(fde)), fde, word(0))
}

func TestTheRulesOfASignedFunctionAreRead(t *testing.T) {
	const next = frame.DW_CFA_advance_loc | 1
	for _, augmentation := range []string{"zR", "zRB", "zRBG"} {
		// The function signs its return address, and then makes a frame whose size is the byte of that opcode.
		section := arm64Table(augmentation,
			next, negateState, next, frame.DW_CFA_def_cfa_offset, negateState, frame.DW_CFA_offset|30, 2)

		entry, rules, err := rulesAt(parseTable(section, binary.LittleEndian, sectionAddress), functionAddress+8)
		if err != nil {
			t.Fatalf("%s: %v", augmentation, err)
		}
		if rules.CFA.Offset != negateState || rules.Regs[30].Offset != -16 || entry.CIE.Augmentation != "zR" {
			t.Errorf("%s: got %+v, want a frame of 45 bytes with the return address at -16", augmentation, rules)
		}
	}
}

func TestOnlyOpcodesAreBlanked(t *testing.T) {
	const mark = negateState
	others := rapid.SampledFrom([][]byte{
		{frame.DW_CFA_advance_loc | mark}, {frame.DW_CFA_advance_loc1, mark}, {frame.DW_CFA_advance_loc2, mark, mark},
		{frame.DW_CFA_advance_loc4, 0, 0, 0, mark}, {frame.DW_CFA_offset | 19, 0x80, mark}, {frame.DW_CFA_remember_state},
		{frame.DW_CFA_def_cfa, mark, mark}, {frame.DW_CFA_def_cfa_expression, 2, mark, mark},
		{frame.DW_CFA_expression, mark, 1, mark}, {frame.DW_CFA_def_cfa_offset_sf, 0xff, mark},
	})
	rapid.Check(t, func(t *rapid.T) {
		var got, want []byte
		for _, instruction := range rapid.SliceOf(others).Draw(t, "instructions") {
			got = append(append(got, instruction...), mark)
			want = append(append(want, instruction...), frame.DW_CFA_nop)
		}

		blankSigningOpcodes(got)
		if !bytes.Equal(got, want) {
			t.Fatalf("got %x, want %x", got, want)
		}
	})
}

func FuzzSigningMarks(f *testing.F) {
	f.Add(arm64Table("zRB", negateState, frame.DW_CFA_def_cfa_expression, 0xff))
	f.Fuzz(func(t *testing.T, data []byte) {
		dropKeyLetters(slices.Clone(data), binary.LittleEndian)

		blanked := slices.Clone(data)
		blankSigningOpcodes(blanked)
		for i, b := range data {
			if blanked[i] != b && b != negateState && b != negateStateWithPC {
				t.Fatalf("byte %d is %#x, want it left at %#x", i, blanked[i], b)
			}
		}
	})
}
