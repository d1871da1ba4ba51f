package pmix

import "unsafe"

// arena hands out zeroed C memory, and frees it all at once. Nothing that libpmix sees is Go's.
type arena struct {
	lib    *Library
	blocks []unsafe.Pointer
	spare  []byte
	// owned holds values whose contents were allocated apart from the arena.
	owned []*cValue
}

func (a *arena) bytes(size int) []byte {
	const blockSize, alignment = 16 << 10, 16
	rounded := max(alignment, (size+alignment-1)/alignment*alignment)
	if len(a.spare) < rounded {
		block := a.lib.calloc(1, uint64(max(rounded, blockSize)))
		if block == nil {
			panic("out of memory")
		}
		a.blocks = append(a.blocks, block)
		a.spare = unsafe.Slice((*byte)(block), max(rounded, blockSize))
	}
	memory := a.spare[:size:rounded]
	a.spare = a.spare[rounded:]
	return memory
}

func (a *arena) free() {
	for _, value := range a.owned {
		a.lib.destructValue(value)
	}
	for _, block := range a.blocks {
		a.lib.free(block)
	}
	*a = arena{lib: a.lib}
}

// place copies values into the arena and returns the first. They must hold no Go pointer.
func place[T any](a *arena, values ...T) *T {
	var one T
	first := (*T)(unsafe.Pointer(unsafe.SliceData(a.bytes(max(1, len(values)) * int(unsafe.Sizeof(one))))))
	copy(unsafe.Slice(first, len(values)), values)
	return first
}

func (a *arena) cString(text string) *byte {
	memory := a.bytes(len(text) + 1)
	copy(memory, text)
	return &memory[0]
}

// goString copies a C string.
func goString(text *byte) string {
	if text == nil {
		return ""
	}
	n := 0
	for *(*byte)(unsafe.Add(unsafe.Pointer(text), n)) != 0 {
		n++
	}
	return string(unsafe.Slice(text, n))
}

// cList returns the entries of a list that ends in NULL.
func cList(list **byte) []*byte {
	var entries []*byte
	for ; list != nil && *list != nil; list = (**byte)(unsafe.Add(unsafe.Pointer(list), unsafe.Sizeof(list))) {
		entries = append(entries, *list)
	}
	return entries
}

func goStrings(list **byte) []string {
	var texts []string
	for _, entry := range cList(list) {
		texts = append(texts, goString(entry))
	}
	return texts
}

// view returns a C array as a slice, which is valid only during the upcall.
func view[T any](first *T, n uint64) []T {
	if first == nil {
		return nil
	}
	return unsafe.Slice(first, n)
}
