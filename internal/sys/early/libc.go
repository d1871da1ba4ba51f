//go:build !cgo

package early

import _ "github.com/ebitengine/purego" // it makes threads through the C library, which can then be called

//go:cgo_import_dynamic early_mallopt mallopt "libc.so.6"
//go:cgo_import_dynamic early_attr_init pthread_attr_init "libpthread.so.0"
//go:cgo_import_dynamic early_attr_setstacksize pthread_attr_setstacksize "libpthread.so.0"
//go:cgo_import_dynamic early_setattr_default pthread_setattr_default_np "libpthread.so.0"
//go:cgo_import_dynamic _ _ "libc.so.6"
//go:cgo_import_dynamic _ _ "libpthread.so.0"
