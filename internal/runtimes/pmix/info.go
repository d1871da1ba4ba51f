package pmix

import (
	"slices"
	"unsafe"
)

func info(key string, kind dataType, word uint64) cInfo {
	i := cInfo{value: cValue{kind: kind, data: [3]uint64{word}}}
	copy(i.key[:len(i.key)-1], key)
	return i
}

func pointerInfo[T any](key string, kind dataType, target *T) cInfo {
	return info(key, kind, uint64(uintptr(unsafe.Pointer(target))))
}

func flag(key string) cInfo { return info(key, typeBool, 1) }

func u16(key string, n int) cInfo { return info(key, typeUint16, uint64(n)) }

func u32(key string, n int) cInfo { return info(key, typeUint32, uint64(n)) }

func (a *arena) text(key, text string) cInfo { return pointerInfo(key, typeString, a.cString(text)) }

func array[T any](a *arena, key string, kind dataType, items ...T) cInfo {
	return pointerInfo(key, typeDataArray, place(a, cDataArray{kind: kind, size: uint64(len(items)), items: unsafe.Pointer(place(a, items...))}))
}

func (i *cInfo) name() string { return goString(&i.key[0]) }

// target returns what a value points to.
func target[T any](v *cValue) *T { return *(**T)(unsafe.Pointer(&v.data)) }

// number returns a flag or an integer of up to 32 bits, or 0 for nil.
func (v *cValue) number() int {
	switch {
	case v == nil:
		return 0
	case v.kind == typeBool || v.kind == typePersistence:
		return int(uint8(v.data[0]))
	}
	return int(int32(v.data[0]))
}

// text returns a string value, or "" for any other or nil.
func (v *cValue) text() string {
	if v == nil || v.kind != typeString {
		return ""
	}
	return goString(target[byte](v))
}

func procOf(nspace string, rank uint32) cProc {
	p := cProc{rank: rank}
	copy(p.nspace[:len(p.nspace)-1], nspace)
	return p
}

// blob has memory of its own, which libpmix takes over and frees. If it does not, completeInfo has it freed.
func (a *arena) blob(key string, data []byte) cInfo {
	memory := (*byte)(a.lib.calloc(1, uint64(len(data))))
	copy(unsafe.Slice(memory, len(data)), data)
	i := pointerInfo(key, typeBytes, memory)
	i.value.data[1] = uint64(len(data))
	return i
}

// bytes copies a byte object, or gives nil.
func (v *cValue) bytes() []byte {
	if v.kind != typeBytes {
		return nil
	}
	return slices.Clone(view(target[byte](v), v.data[1]))
}

// find returns the first value of a key, or nil.
func find(infos []cInfo, key string) *cValue {
	for i := range infos {
		if infos[i].name() == key {
			return &infos[i].value
		}
	}
	return nil
}
