package bootstrap

import (
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"unicode"
	"unicode/utf8"

	"tutti/internal/job"
	"tutti/internal/job/wording"
	"tutti/internal/start"
	"tutti/internal/sys/reexec"
	"tutti/internal/sys/trust"
)

// ReadAndRun is the only text that the user's login shell sees. It means the same to sh, csh and fish.
const ReadAndRun = `/bin/sh -c 'echo; echo ` + mark + ` - ` + SaysShell + `; read -r s || echo ` + mark + ` - ` +
	SaysNoStdin + `; eval "$s"'`

// Run is ReadAndRun for a script that cannot be sent on stdin. Other users can read it. All that some login shell might
// act on is in octal escapes.
func Run(script string) string {
	var escaped strings.Builder
	for _, b := range []byte(script) {
		if b < utf8.RuneSelf && unicode.IsLetter(rune(b)) || strings.IndexByte("0123456789 ./:;=_", b) >= 0 {
			escaped.WriteByte(b)
		} else {
			fmt.Fprintf(&escaped, `\%03o`, b)
		}
	}
	return `/bin/sh -c 'eval "$(printf "` + escaped.String() + `")"'`
}

// Scripts are what a parent tells the shells of its nodes.
type Scripts struct {
	Binary  *reexec.Binary
	Options reexec.Options
	// NodeVariable, if set, is the variable that holds each node's name. It is for a script that several nodes run,
	// whose reports share a stream.
	NodeVariable string
	// Instead, if set, are the arguments with which tutti runs, in the place of a keeper's.
	Instead []string
	// LibraryPath is the user's LD_LIBRARY_PATH, without which the agent may be unable to load libpmix.
	LibraryPath string
	// Limits, if set, are the launcher's.
	Limits *job.Limits
	// Attach, if set, is that of start.Grant.
	Attach []string
}

// quote makes any text one word of sh. A script is one line, so a newline becomes a space.
func quote(text string) string {
	return "'" + strings.NewReplacer("'", `'\''`, "\n", " ").Replace(text) + "'"
}

// quoteAll puts a space before each word.
func quoteAll(words []string) (text string) {
	for _, word := range words {
		text += " " + quote(word)
	}
	return text
}

// First runs tutti from the same path, or else says that it is missing and waits for a further script.
func (s Scripts) First() string {
	steps := append(s.fromSamePath(), `say `+SaysMissing+` "$(uname -sm)"`)
	// The secret may come before the second script.
	steps = append(steps, `while read -r s; do case $s in ""|`+mark+`*) ;; *) eval "$s";; esac; done`)
	return strings.Join(steps, "; ")
}

// Only is First for a shell that has no stdin or stdout, and can answer only by its exit status.
//
// The shell stays until both keeper and agent have closed their stdout. A scheduler may kill what is left of a task
// once its first process has gone, and the agent could then not clean up after a dead keeper.
func (s Scripts) Only() string {
	return fmt.Sprintf(`run() { %s; exit %d; }; unread=$(run)`, strings.Join(s.fromSamePath(), "; "), StatusMissing)
}

// fromSamePath runs tutti from the parent's path, if no stranger can have put it there and it is the same build.
func (s Scripts) fromSamePath() []string {
	steps := []string{`say() { printf '\n%s\n' "` + mark + ` ` + s.node() + ` $*"; }`, s.serveFunction()}
	if len(s.Attach) > 0 { // If this fails the agent still serves, as after any other login.
		steps = append(steps, quoteAll(s.Attach)+" $$ </dev/null >/dev/null 2>&1")
	}
	if s.LibraryPath != "" && !strings.Contains(s.LibraryPath, "\n") {
		steps = append(steps, "export LD_LIBRARY_PATH="+quote(s.LibraryPath))
	}
	if s.Limits != nil {
		// The agent sets the others itself. This one it raises, and its ranks get the value with which it started.
		const form = `ulimit -S -n %d 2>/dev/null || ulimit -S -n "$(ulimit -H -n)"`
		steps = append(steps, fmt.Sprintf(form, s.Limits.Soft[syscall.RLIMIT_NOFILE]))
	}
	if path := s.Binary.Path; s.Binary.HasPath() && !strings.Contains(path, "\n") {
		steps = append(steps, trustedFunction(trust.Around(path)), "f="+quote(path), `[ -x "$f" ] && trusted && serve`)
	}
	return steps
}

// node is the text that gives the node's name, between double quotes.
func (s Scripts) node() string {
	if s.NodeVariable == "" {
		return AnyNode
	}
	return "${" + s.NodeVariable + ":-" + AnyNode + "}"
}

// serveFunction defines one that becomes the node's keeper, or returns if the file $f is not this build of tutti.
func (s Scripts) serveFunction() string {
	words, args := reexec.Keeper, s.Options.Args()
	if s.Instead != nil {
		words, args = "", s.Instead
	}
	words += quoteAll(args)
	if s.NodeVariable != "" {
		words += ` "` + reexec.NodeOption + s.node() + `"`
	}
	const form = `serve() { [ "$("$f" %s </dev/null)" = %s ] && exec "$f" %s; }`
	return fmt.Sprintf(form, reexec.Build, s.Binary.ID(), words)
}

// trustedFunction defines package trust's rule in sh, for the file $f, which it replaces by its path without links.
// The anchor is the parent's own copy. Its folders are not this node's, so here none of them is exempt.
func trustedFunction(circle trust.Circle) string {
	users, teams := patterns("%d:*", circle.Users)+`|"$u":*`, patterns("*:%d:*", circle.Teams)
	groups := patterns("*:%d:*", circle.Groups)
	return strings.Join([]string{
		`trusted() { o=$PWD; cd -P "${f%/*}/" || return; r=${PWD%/}/${f##*/}; cd "$o"; [ ! -h "$r" ] || return`,

		// Each step of the path, before and after its links, becomes a word such as 0:0:drwxr-xr-x.
		`set --`,
		`for p in "$r" "$f"; do while [ -n "$p" ]; do set -- "$p" "$@"; p=${p%/*}; done; set -- / "$@"; done`,
		`w=$(stat -c %u:%g:%A /proc/$$ "$@") || return; u=${w%%:*}; public=`,

		`for e in $w; do case $e in ` + users + `) ;; ` + teams + `) [ -z "$public" ] || return;; *) return 1;; esac`,
		`case $e in *:l*|*:d*[tT]) ;; *:????????w?) return 1;; ` + groups + `) ;; *:?????w????) return 1;; esac`,
		`case $e in *:d???????w?) public=yes;; *) public=;; esac; done; f=$r; }`,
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

// second runs tutti from the user's cache, after receiving it there if need be. The hash is checked each time.
// The cache is in the home directory, or where that is full or noexec, under TMPDIR or in its place.
func second(image reexec.Digest) string {
	return strings.Join([]string{
		`fail() { say ` + SaysError + ` "$*"; exit 125; }`,
		`command -v sha256sum >/dev/null || fail "sha256sum is not installed"`,
		`good() { [ -x "$1" ] && [ "$({ sha256sum <"$1"; } 2>/dev/null)" = "` + image.Hash + `  -" ]; }`,
		`own() { f=$d/` + image.Hash,
		`[ -d "$d" ] && [ ! -h "$d" ] && [ -O "$d" ] && chmod 700 "$d"; } 2>/dev/null`,
		`run() { serve; fail "$f does not run; it needs glibc, and enough of ulimit -u and ulimit -v"; }`,

		`receive() { why="$why; $d"`,
		`own && t=$(mktemp "$d/part.XXXXXX" 2>/dev/null) || { why="$why cannot be written"; return; }`,
		`trap 'rm -f "$t"; exit 125' HUP TERM PIPE; chmod 700 "$t"`,
		`[ -x "$t" ] || { rm -f "$t"; why="$why is mounted noexec"; return; }`,
		`say ` + SaysSend,
		// The whole binary is read even if it cannot be kept, or its rest would be taken for what comes next.
		fmt.Sprintf(`head -c %d | { cat >"$t" 2>/dev/null; cat >/dev/null; }`, image.Size),
		`good "$t" || { rm -f "$t"; why="$why is full"; return; }`,
		// Nodes may share the directory. Replacing a good copy would pull it from under those that run it over NFS.
		`ln "$t" "$f" 2>/dev/null || good "$f" || mv -f "$t" "$f"; rm -f "$t"; trap - HUP TERM PIPE`,
		`find "$d" -type f -mtime +30 -exec rm -f {} + 2>/dev/null; run; }`,

		`temp=/tmp; [ -w /tmp ] || temp=/dev/shm`,
		`home=${XDG_CACHE_HOME:-$HOME/.cache}/tutti; temp=${TMPDIR:-$temp}/tutti-cache-$(id -u); why=; spare=`,
		`for d in "$home" "$temp" "$temp".*; do own || continue; good "$f" && run`,
		`[ "$d" = "$home" ] || spare=$d; done`,
		`d=$home; (umask 077; mkdir -p "$d") 2>/dev/null; receive`,
		// Another user may have taken any name that can be foreseen.
		`d=${spare:-$temp}; mkdir -m 700 "$d" 2>/dev/null`,
		`own || d=$(mktemp -d "$temp.XXXXXXXX" 2>/dev/null) || d=$temp; receive`,
		`fail "there is no place for its binary:${why#;}"`,
	}, "; ")
}

// Refusal returns why a host that has sent a report cannot run tutti, or nil.
func (s Scripts) Refusal(host string, r Report) error {
	own := map[string][]string{"amd64": {"Linux x86_64"}, "arm64": {"Linux aarch64", "Linux arm64"}}[runtime.GOARCH]
	switch {
	case r.Word == SaysMissing && !slices.Contains(own, r.Text):
		const form = "%s is %s, and this tutti is built for Linux on %s"
		return start.Failure(host, form, host, wording.Show(r.Text), runtime.GOARCH).
			Advise("all nodes of a job need the same architecture; start tutti on one of them")
	case r.Word == SaysFate:
		return start.Failure(host, "cannot start tutti on %s: %s", host, wording.Show(r.Text))
	case r.Word == SaysError:
		return start.Failure(host, "cannot start tutti on %s: %s", host, wording.Show(r.Text)).
			Advise("install this tutti there as %s", wording.Show(s.Binary.Path))
	}
	return nil
}

// Answer sends what a shell that has said a word is waiting for.
func (s Scripts) Answer(to io.Writer, word string) error {
	var err error
	switch word {
	case SaysShell:
		_, err = io.WriteString(to, s.First()+"\n")
	case SaysMissing:
		image, unreadable := s.Binary.Digest()
		if unreadable != nil {
			return job.Errorf("read tutti's own binary: %v", unreadable)
		}
		_, err = io.WriteString(to, second(image)+"\n")
	case SaysSend:
		_, err = s.Binary.WriteTo(to)
	}
	return err
}
