// Package early gets tutti through the start of Go's runtime under low limits. It is imported for that effect.
//
// The runtime starts five or six threads before main, and if it cannot, aborts with a dump. The only code of a program
// that it runs before then is a hook for sigaction, meant for cgo. A build with cgo has the hook taken, and goes
// without. early_*.s uses it for four things:
//
//   - such an abort prints one line and exits with 125, until package crash gives SIGABRT another handler;
//   - the other signals that make the runtime dump just kill the process, until package crash gives them back;
//   - malloc keeps one arena, where it would take 64 MiB of ulimit -v for each thread;
//   - threads get stacks of 4 MiB whatever ulimit -s says, since libpmix overflows one of 128 KiB.
package early

// earlyText is read by early_*.s.
var earlyText = "tutti: cannot start its threads; raise ulimit -u, or else ulimit -v or -d\n"
