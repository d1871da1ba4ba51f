package unwind

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/go-delve/delve/pkg/dwarf/frame"
)

// Code for arm64 may sign its return addresses, and its tables say where and with which key. Delve's reader stops at
// those marks. A walk needs none of them, since it drops the signature of every address.
const (
	negateState       = 0x2d
	negateStateWithPC = 0x2c
	// keyAndTagLetters mark, in a CIE's augmentation, the B key and a stack with memory tags. Neither has data.
	keyAndTagLetters = "BG"
)

// operandsOf spells those of an opcode: n for a LEB128 number, b for a block, and a digit for so many bytes.
func operandsOf(opcode byte) (operands string, known bool) {
	const highBits = 0xc0
	switch opcode & highBits {
	case frame.DW_CFA_advance_loc, frame.DW_CFA_restore:
		return "", true
	case frame.DW_CFA_offset:
		return "n", true
	}

	switch opcode {
	case frame.DW_CFA_nop, frame.DW_CFA_remember_state, frame.DW_CFA_restore_state, negateState, negateStateWithPC:
		return "", true
	case frame.DW_CFA_advance_loc1:
		return "1", true
	case frame.DW_CFA_advance_loc2:
		return "2", true
	case frame.DW_CFA_advance_loc4:
		return "4", true
	case frame.DW_CFA_set_loc:
		return "8", true
	case frame.DW_CFA_restore_extended, frame.DW_CFA_undefined, frame.DW_CFA_same_value, frame.DW_CFA_def_cfa_register,
		frame.DW_CFA_def_cfa_offset, frame.DW_CFA_def_cfa_offset_sf, frame.DW_CFA_GNU_args_size:
		return "n", true
	case frame.DW_CFA_offset_extended, frame.DW_CFA_offset_extended_sf, frame.DW_CFA_register, frame.DW_CFA_def_cfa,
		frame.DW_CFA_def_cfa_sf, frame.DW_CFA_val_offset, frame.DW_CFA_val_offset_sf:
		return "nn", true
	case frame.DW_CFA_def_cfa_expression:
		return "b", true
	case frame.DW_CFA_expression, frame.DW_CFA_val_expression:
		return "nb", true
	}
	return "", false
}

// blankSigningOpcodes turns them into no-ops. It follows the instructions, since an operand may hold the same byte.
func blankSigningOpcodes(instructions []byte) {
	for rest := instructions; len(rest) > 0; {
		operands, known := operandsOf(rest[0])
		if !known {
			return
		}
		if rest[0] == negateState || rest[0] == negateStateWithPC {
			rest[0] = frame.DW_CFA_nop
		}

		rest = rest[1:]
		for _, operand := range operands {
			rest = rest[sizeOf(operand, rest):]
		}
	}
}

// sizeOf is never more than what is left.
func sizeOf(operand rune, rest []byte) int {
	if operand != 'n' && operand != 'b' {
		return min(int(operand-'0'), len(rest))
	}

	size := 1 + slices.IndexFunc(rest, func(b byte) bool { return b < 0x80 })
	if size == 0 {
		return len(rest)
	}
	if operand == 'b' {
		length, _ := binary.Uvarint(rest)
		size += int(min(length, uint64(len(rest)-size)))
	}
	return size
}

// dropKeyLetters takes them out of each CIE of an .eh_frame, and fills its end with no-ops so that no record moves.
func dropKeyLetters(section []byte, order binary.ByteOrder) {
	const lengthSize, idSize, versionSize = 4, 4, 1
	for len(section) >= lengthSize {
		length := uint64(order.Uint32(section))
		if length > uint64(len(section)-lengthSize) {
			return
		}
		record := section[lengthSize : lengthSize+length]
		section = section[lengthSize+length:]
		if len(record) < idSize+versionSize || order.Uint32(record) != 0 {
			continue
		}

		body := record[idSize+versionSize:]
		letters, _, _ := bytes.Cut(body, []byte{0})
		for i, letter := range slices.Backward(letters) {
			if strings.IndexByte(keyAndTagLetters, letter) >= 0 {
				copy(body[i:], body[i+1:])
				body[len(body)-1] = frame.DW_CFA_nop
			}
		}
	}
}
