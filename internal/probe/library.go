package probe

import (
	"encoding/binary"
	"fmt"
	"unsafe"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"
)

// library is a loaded MPI of either ABI. Handles are integers in MPICH's and addresses in Open MPI's, so both fit a word.
type library struct {
	handle                       uintptr
	world, self, noInfo, integer uintptr
	openMPI                      bool
	// free is memory outside Go's heap, for the library to read and write.
	free []byte
	// err is the first failure. Later calls do nothing.
	err error
}

// buffer is memory that C may use.
type buffer []byte

const bufferSize = 16 << 10 // more than any version string or port name

func open(path string) (*library, error) {
	handle, err := purego.Dlopen(path, purego.RTLD_LAZY|purego.RTLD_GLOBAL)
	if err != nil {
		return nil, err
	}
	l := &library{handle: handle, world: 0x44000000, self: 0x44000001, noInfo: 0x1c000000, integer: 0x4c000405}
	for name, field := range map[string]*uintptr{"comm_world": &l.world, "comm_self": &l.self, "info_null": &l.noInfo, "int": &l.integer} {
		if address, err := purego.Dlsym(handle, "ompi_mpi_"+name); err == nil {
			*field, l.openMPI = address, true
		}
	}
	l.free, err = unix.Mmap(-1, 0, 64*bufferSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	return l, err
}

func (l *library) call(name string, args ...uintptr) {
	if l.err != nil {
		return
	}
	var function uintptr
	if function, l.err = purego.Dlsym(l.handle, name); l.err == nil {
		if code, _, _ := purego.SyscallN(function, args...); int32(code) != 0 {
			l.err = fmt.Errorf("%s returned %d", name, int32(code))
		}
	}
}

// get calls a function whose last argument is its result.
func (l *library) get(name string, args ...uintptr) uintptr {
	result := l.buffer("")
	l.call(name, append(args, result.address())...)
	return result.word()
}

func (l *library) buffer(content string) buffer {
	b := buffer(l.free[:bufferSize])
	l.free = l.free[bufferSize:]
	copy(b[:bufferSize-1], content)
	return b
}

func (l *library) text(content string) uintptr { return l.buffer(content).address() }

// words makes an array of handles or addresses.
func (l *library) words(values ...uintptr) uintptr {
	b := l.buffer("")
	for i, value := range values {
		binary.NativeEndian.PutUint64(b[8*i:], uint64(value))
	}
	return b.address()
}

func (b buffer) address() uintptr { return uintptr(unsafe.Pointer(&b[0])) }
func (b buffer) word() uintptr    { return uintptr(binary.NativeEndian.Uint64(b)) }
func (b buffer) String() string   { return unix.ByteSliceToString(b) }
