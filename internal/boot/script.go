package boot

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"

	"tutti/internal/job"
)

// A node is started by a dialogue with /bin/sh. The parent sends one-line scripts on its stdin, and the node
// answers with reports: lines of the form "MARK NODE WORD TEXT". Anything else that it prints is noise.
// The parent sends nothing while a node could be reading something else, so sh never reads too far.
const mark = "@@tutti@@"

// The words of reports.
const (
	saysShell   = "shell"   // sh is waiting for its first script
	saysMissing = "missing" // this tutti is not at the same path; the text is the node's uname
	saysSend    = "send"    // nor is it in the cache
	saysError   = "error"
	saysAgent   = "agent" // the agent runs; the text is its addresses, if it listens
	saysFate    = "fate"  // how the agent or its keeper died
)

// readAndRun is the only text that the user's login shell sees. It means the same to sh, csh and fish.
const readAndRun = `/bin/sh -c 'echo; echo ` + mark + ` - ` + saysShell + `; read -r s; eval "$s"'`

type report struct{ node, word, text string }

// Report writes a report from an agent or keeper.
func Report(to io.Writer, node, word, text string) {
	_, _ = fmt.Fprintf(to, "\n%s %s %s %s\n", mark, node, word, text)
}

// ReportFate tells the parent why this node is about to be lost.
func ReportFate(to io.Writer, node, fate string) { Report(to, node, saysFate, fate) }

// ReportStarted tells the parent that the link follows on the same stream.
func ReportStarted(to io.Writer) { Report(to, "-", saysAgent, "") }

func parseReport(line string) (report, bool) {
	_, rest, found := strings.Cut(line, mark+" ")
	fields := append(strings.SplitN(strings.TrimRight(rest, "\r\n"), " ", 3), "", "")
	return report{fields[0], fields[1], fields[2]}, found
}

// nextReport skips noise of any length.
func nextReport(from *bufio.Reader) (report, error) {
	for {
		line, err := from.ReadSlice('\n')
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return report{}, err
		}
		if r, found := parseReport(string(line)); found && err == nil {
			return r, nil
		}
	}
}

// quote makes any text without a newline one word of sh.
func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// launch is what both scripts need to know.
type launch struct {
	link        string
	keepDaemons bool
	// libraryPath is the user's LD_LIBRARY_PATH, without which the agent may be unable to load libpmix.
	libraryPath string
}

func (s Starter) launch(link string) launch {
	return launch{link: link, keepDaemons: s.Setup.Settings.KeepDaemons}
}

// serve defines a function that becomes the node's keeper, or returns if the file $f is not this build of tutti.
func (l launch) serve() string {
	words := RoleKeeper + " " + l.link
	if l.keepDaemons {
		words += " " + KeepDaemons
	}
	return fmt.Sprintf(`serve() { [ "$("$f" %s </dev/null)" = %s ] && exec "$f" %s; }`, RoleBuild, BuildID(), words)
}

// firstScript runs tutti from the same path, if it is the same build.
func (l launch) firstScript() string {
	steps := []string{`say() { printf '\n%s\n' "` + mark + ` ${SLURMD_NODENAME:--} $*"; }`, l.serve()}
	if l.libraryPath != "" && !strings.Contains(l.libraryPath, "\n") {
		steps = append(steps, "export LD_LIBRARY_PATH="+quote(l.libraryPath))
	}
	if self := Self(); !strings.Contains(self, "\n") && self != selfImage {
		steps = append(steps, "f="+quote(self), `[ -x "$f" ] && serve`)
	}
	// The secret may come before the second script.
	next := `while read -r s; do case $s in ""|` + mark + `*) ;; *) eval "$s";; esac; done`
	return strings.Join(append(steps, `say `+saysMissing+` "$(uname -sm)"`, next), "; ")
}

// secondScript runs tutti from the user's cache, after receiving it there if need be. The hash is checked each time.
func secondScript() (string, error) {
	image, err := selfDigest()
	if err != nil {
		return "", fmt.Errorf("read tutti's own binary: %w", err)
	}
	return strings.Join([]string{
		`fail() { say ` + saysError + ` "$*"; exit 125; }`,
		`good() { [ "$({ sha256sum <"$1"; } 2>/dev/null)" = "` + image.hash + `  -" ]; }`,
		`command -v sha256sum >/dev/null || fail "sha256sum is not installed"`,
		`for d in "${XDG_CACHE_HOME:-$HOME/.cache}/tutti" "${TMPDIR:-/tmp}/tutti-cache-$(id -u)" ""`,
		`do [ -n "$d" ] || fail "neither the home directory nor TMPDIR can be written"`,
		`(umask 077; mkdir -p "$d") 2>/dev/null && [ ! -L "$d" ] && [ -O "$d" ] && [ -w "$d" ] && chmod 700 "$d" && break; done`,
		`f="$d/` + image.hash + `"`,
		`if ! good "$f"; then t=$(mktemp "$d/part.XXXXXX") || fail "cannot write in $d"`,
		`trap 'rm -f "$t"; exit 125' HUP TERM PIPE`,
		`say ` + saysSend,
		fmt.Sprintf(`head -c %d >"$t" && good "$t" && chmod 700 "$t" || { rm -f "$t"; fail "the copy in $d is not whole; is the disk full?"; }`, image.size),
		// Nodes may share the directory. Replacing a good copy would pull it from under those that run it over NFS.
		`ln "$t" "$f" 2>/dev/null || good "$f" || mv -f "$t" "$f"; rm -f "$t"`,
		`find "$d" -type f -mtime +30 -exec rm -f {} + 2>/dev/null; fi`,
		`serve`, `fail "$f does not run; it needs glibc, and a file system without noexec"`,
	}, "; "), nil
}

// checkPlatform refuses a node on which this binary cannot run.
func checkPlatform(host, uname string) error {
	own := map[string][]string{"amd64": {"Linux x86_64"}, "arm64": {"Linux aarch64", "Linux arm64"}}[runtime.GOARCH]
	if slices.Contains(own, uname) {
		return nil
	}
	return nodeFailure(host, "%s is %s, and this tutti is built for Linux on %s", host, job.Show(uname), runtime.GOARCH).
		Advise("all nodes of a job need the same architecture; start tutti on one of them")
}

func nodeFailure(host, format string, args ...any) *job.Failure {
	failure := job.Errorf(format, args...)
	failure.Cause, failure.Host = job.CauseNodeStart, host
	return failure
}
