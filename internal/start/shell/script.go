package shell

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"

	"tutti/internal/job"
	"tutti/internal/role"
	"tutti/internal/trust"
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
	words := role.Keeper + " " + l.link
	if l.keepDaemons {
		words += " " + role.KeepDaemons
	}
	return fmt.Sprintf(`serve() { [ "$("$f" %s </dev/null)" = %s ] && exec "$f" %s; }`, role.Build, BuildID(), words)
}

// firstScript runs tutti from the same path, if no stranger can have put it there and it is the same build.
func (l launch) firstScript() string {
	steps := []string{`say() { printf '\n%s\n' "` + mark + ` ${SLURMD_NODENAME:--} $*"; }`, l.serve()}
	if l.libraryPath != "" && !strings.Contains(l.libraryPath, "\n") {
		steps = append(steps, "export LD_LIBRARY_PATH="+quote(l.libraryPath))
	}
	if self := role.Self(); !strings.Contains(self, "\n") && self != selfImage {
		steps = append(steps, trustedFunction(trust.Around(self)), "f="+quote(self), `[ -x "$f" ] && trusted && serve`)
	}
	// The secret may come before the second script.
	next := `while read -r s; do case $s in ""|` + mark + `*) ;; *) eval "$s";; esac; done`
	return strings.Join(append(steps, `say `+saysMissing+` "$(uname -sm)"`, next), "; ")
}

// trustedFunction defines package trust's rule in sh, for the file $f, which it replaces by its path without links.
// The anchor is the parent's own copy. Its folders are not this node's, so here none of them is exempt.
func trustedFunction(circle trust.Circle) string {
	return strings.Join([]string{
		// Each step of the path, before and after its links, becomes a word such as 0:0:drwxr-xr-x.
		`trusted() { o=$PWD; cd -P "${f%/*}/" || return; r=${PWD%/}/${f##*/}; cd "$o"; [ ! -h "$r" ] || return; set --`,
		`for p in "$r" "$f"; do while [ -n "$p" ]; do set -- "$p" "$@"; p=${p%/*}; done; set -- / "$@"; done`,
		`w=$(stat -c %u:%g:%A /proc/$$ "$@") || return; u=${w%%:*}; public=`,
		`for e in $w; do case $public$e in ` + patterns("public%d:*", circle.Users) + `|public"$u":*) ;; public*) return 1;; ` +
			patterns("%d:*", circle.Users) + `|"$u":*|` + patterns("*:%d:*", circle.Teams) + `) ;; *) return 1;; esac`,
		`case $e in *:l*|*:d*[tT]) ;; *:????????w?) return 1;; ` + patterns("*:%d:*", circle.Groups) + `) ;; *:?????w????) return 1;; esac`,
		`case $e in *:d???????w?) public=public;; *) public=;; esac; done; f=$r; }`,
	}, "; ")
}

// patterns gives the alternatives of a case, one for each id.
func patterns(format string, ids []uint32) string {
	alternatives := []string{"none"}
	for _, id := range ids {
		alternatives = append(alternatives, fmt.Sprintf(format, id))
	}
	return strings.Join(alternatives, "|")
}

// secondScript runs tutti from the user's cache, after receiving it there if need be. The hash is checked each time.
// The cache is in the home directory, or where that is full or noexec, under TMPDIR.
func secondScript() (string, error) {
	image, err := selfDigest()
	if err != nil {
		return "", fmt.Errorf("read tutti's own binary: %w", err)
	}
	return strings.Join([]string{
		`fail() { say ` + saysError + ` "$*"; exit 125; }`,
		`command -v sha256sum >/dev/null || fail "sha256sum is not installed"`,
		`good() { [ -x "$1" ] && [ "$({ sha256sum <"$1"; } 2>/dev/null)" = "` + image.hash + `  -" ]; }`,
		`own() { f=$d/` + image.hash + `; [ -d "$d" ] && [ ! -h "$d" ] && [ -O "$d" ] && chmod 700 "$d"; } 2>/dev/null`,
		`run() { serve; fail "$f does not run; it needs glibc, and enough of ulimit -u and ulimit -v"; }`,

		`receive() { why="$why; $d"; own && t=$(mktemp "$d/part.XXXXXX" 2>/dev/null) || { why="$why cannot be written"; return; }`,
		`trap 'rm -f "$t"; exit 125' HUP TERM PIPE; chmod 700 "$t"`,
		`[ -x "$t" ] || { rm -f "$t"; why="$why is mounted noexec"; return; }`,
		`say ` + saysSend,
		// The whole binary is read even if it cannot be kept, or its rest would be taken for what comes next.
		fmt.Sprintf(`head -c %d | { cat >"$t" 2>/dev/null; cat >/dev/null; }`, image.size),
		`good "$t" || { rm -f "$t"; why="$why is full"; return; }`,
		// Nodes may share the directory. Replacing a good copy would pull it from under those that run it over NFS.
		`ln "$t" "$f" 2>/dev/null || good "$f" || mv -f "$t" "$f"; rm -f "$t"; trap - HUP TERM PIPE`,
		`find "$d" -type f -mtime +30 -exec rm -f {} + 2>/dev/null; run; }`,

		`home=${XDG_CACHE_HOME:-$HOME/.cache}/tutti; temp=${TMPDIR:-/tmp}/tutti-cache-$(id -u); why=; spare=`,
		`for d in "$home" "$temp" "$temp".*; do own || continue; good "$f" && run; [ "$d" = "$home" ] || spare=$d; done`,
		`d=$home; (umask 077; mkdir -p "$d") 2>/dev/null; receive`,
		// Another user may have taken any name that can be foreseen.
		`d=${spare:-$temp}; mkdir -m 700 "$d" 2>/dev/null; own || d=$(mktemp -d "$temp.XXXXXXXX" 2>/dev/null) || d=$temp`,
		`receive`,
		`fail "there is no place for its binary:${why#;}"`,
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
