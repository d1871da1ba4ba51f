package probe

import (
	"encoding/binary"
	"fmt"
	"unsafe"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"

	"tutti/internal/runtimes/mpilib"
)

// library is a loaded MPI of any ABI.
type library struct {
	handle uintptr
	mpilib.ABI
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
	l := &library{handle: handle, ABI: mpilib.ABIOf(path, func(name string) uintptr {
		address, _ := purego.Dlsym(handle, name)
		return address
	})}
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
