// Command standin takes the place of flux where none is installed. It has the subcommands and flags that tutti and
// the tests use, and the processes, signals and faults that flux-core 0.88 has.
//
// An instance is a folder that all nodes share, with a socket for each broker. Flux's own network is not simulated.
package main

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
)

// subcommands return their exit status. The names that begin with a colon are the stand-in's own.
var subcommands = map[string]func(args []string) int{
	"version": version, "keygen": func([]string) int { return 0 }, "getattr": getattr, "resource": resource,
	"broker": siteBroker, "exec": execute, "cancel": cancel, "update": update, "job": jobCommand,
	"alloc": alloc, "batch": batch, "submit": submit, "run": run,
	":broker": jobBroker, ":manager": manager, ":shell": shell,
}

func main() {
	args := os.Args[1:]
	if len(args) > 0 && args[0] == "--parent" {
		inside, _ := connect()
		must(os.Setenv("FLUX_URI", inside.Parent))
		args = args[1:]
	}
	if len(args) == 0 || subcommands[args[0]] == nil {
		fail("the stand-in has no subcommand for %q", args)
	}
	os.Exit(subcommands[args[0]](args[1:]))
}

func fail(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "flux: "+format+"\n", args...)
	os.Exit(1)
}

func must(err error) {
	if err != nil {
		fail("%v", err)
	}
}

func self() string {
	path, err := os.Executable()
	must(err)
	return path
}

// setName changes the name that ps shows, and by which tutti knows Flux's daemons.
func setName(name string) { must(os.WriteFile("/proc/self/comm", []byte(name), 0)) }

func load(path string, value any) {
	text, err := os.ReadFile(path)
	must(err)
	must(json.Unmarshal(text, value))
}

// store lets no reader see a part of the file.
func store(path string, value any) {
	text, err := json.Marshal(value)
	must(err)
	part := fmt.Sprint(path, ".", os.Getpid())
	must(os.WriteFile(part, text, 0o600))
	must(os.Rename(part, path))
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// option returns the value of the argument that begins with a prefix.
func option(args []string, prefix string) string {
	for _, arg := range args {
		if value, found := strings.CutPrefix(arg, prefix); found {
			return value
		}
	}
	fail("%s is missing", prefix)
	return ""
}

func version([]string) int {
	fmt.Println("commands:\t\tstand-in")
	return 0
}
