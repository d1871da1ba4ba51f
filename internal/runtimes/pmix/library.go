// Package pmix hosts OpenPMIx's server library, which it loads at run time.
// It covers what MPI libraries ask of a launcher. Tools are left out.
package pmix

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/ebitengine/purego"
)

// Library is a loaded libpmix.
type Library struct {
	Path    string
	Version Version
	handle  uintptr

	calloc           func(count, size uint64) unsafe.Pointer
	free             func(unsafe.Pointer)
	versionText      func() string
	errorText        func(status) string
	serverInit       func(*cModule, *cInfo, uint64) status
	registerNspace   func(nspace *byte, local int32, info *cInfo, n uint64, done, data uintptr) status
	registerClient   func(proc *cProc, uid, gid uint32, object, done, data uintptr) status
	deregisterNspace func(nspace *byte, done, data uintptr)
	setupFork        func(*cProc, ***byte) status
	withdraw         func(info *cInfo, n uint64, done, cookie uintptr) status
	storeInternal    func(proc *cProc, key *byte, value *cValue) status
	dmodexRequest    func(proc *cProc, done, cookie uintptr) status
	pack             func(target *cProc, buffer *cBuffer, from *cInfo, n int32, kind dataType) status
	unpack           func(source *cProc, buffer *cBuffer, to *cInfo, n *int32, kind dataType) status
	notifyEvent      func(event status, source *cProc, reach uint8, info *cInfo, n uint64, done, cookie uintptr) status
	destructValue    func(*cValue)
}

// Version is a release of libpmix.
type Version struct{ Major, Minor, Patch int }

func (v Version) String() string { return fmt.Sprintf("%d.%d.%d", v.Major, v.Minor, v.Patch) }

// Open loads a libpmix, and checks that it is a release whose structures are known.
func Open(path string) (*Library, error) {
	handle, err := purego.Dlopen(path, purego.RTLD_LAZY|purego.RTLD_LOCAL)
	if err != nil {
		return nil, err
	}
	l := &Library{Path: path, handle: handle}
	if err := l.bindAll(handle); err != nil {
		// Unloaded, it cannot stand in for the next library of the same soname.
		_ = purego.Dlclose(handle)
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return l, nil
}

func (l *Library) bindAll(handle uintptr) error {
	if bind(handle, "PMIx_Get_version", &l.versionText) != nil {
		return errors.New("not a libpmix")
	}
	var name string
	v := &l.Version
	_, _ = fmt.Sscanf(l.versionText(), "%s %d.%d.%d", &name, &v.Major, &v.Minor, &v.Patch)
	if v.Major < 4 || v.Major == 4 && v.Minor < 2 || v.Major > 7 {
		return fmt.Errorf("version %v is not one of 4.2 to 7", v)
	}
	return errors.Join(
		bind(purego.RTLD_DEFAULT, "calloc", &l.calloc),
		bind(purego.RTLD_DEFAULT, "free", &l.free),
		bind(handle, "PMIx_Error_string", &l.errorText),
		bind(handle, "PMIx_server_init", &l.serverInit),
		bind(handle, "PMIx_server_register_nspace", &l.registerNspace),
		bind(handle, "PMIx_server_register_client", &l.registerClient),
		bind(handle, "PMIx_server_deregister_nspace", &l.deregisterNspace),
		bind(handle, "PMIx_server_setup_fork", &l.setupFork),
		bind(handle, "PMIx_server_dmodex_request", &l.dmodexRequest),
		bind(handle, "PMIx_server_deregister_resources", &l.withdraw),
		bind(handle, "PMIx_Store_internal", &l.storeInternal),
		bind(handle, "PMIx_Data_pack", &l.pack),
		bind(handle, "PMIx_Data_unpack", &l.unpack),
		bind(handle, "PMIx_Notify_event", &l.notifyEvent),
		bind(handle, "PMIx_Value_destruct", &l.destructValue),
	)
}

func bind[F any](handle uintptr, name string, function *F) error {
	address, err := purego.Dlsym(handle, name)
	if err == nil {
		purego.RegisterFunc(function, address)
	}
	return err
}

func (l *Library) check(action string, s status) error {
	if s == success || s == operationSucceeded {
		return nil
	}
	return fmt.Errorf("%s: libpmix %v says %s", action, l.Version, l.errorText(s))
}

func (l *Library) arena() *arena { return &arena{lib: l} }
