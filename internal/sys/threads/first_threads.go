//go:build !cgo

package threads

// Each thread that purego starts begins by freeing its own argument, and that call makes the C library reserve an
// arena. Before main, the arenas can leave too little of ulimit -v for the next thread's stack, and the runtime aborts.
// So purego's free is bound to a function that does nothing, which loses 32 bytes for each thread. The linker takes
// this binding over purego's own, because it meets a package before those that it imports.

//go:cgo_import_dynamic purego_free getpid "libc.so.6"
