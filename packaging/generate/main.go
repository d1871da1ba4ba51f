// Command generate writes the manual page and the shells' completions into a directory, and prints the version.
package main

import (
	"fmt"
	"log"
	"os"
	"path/filepath"

	"tutti/internal/cli"
	"tutti/internal/cli/help"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: generate DIRECTORY")
	}
	for name, text := range map[string]string{
		"man/man1/tutti.1": help.Manual(), "bash-completion/completions/tutti": help.BashCompletion(),
		"zsh/site-functions/_tutti": help.ZshCompletion(), "fish/vendor_completions.d/tutti.fish": help.FishCompletion(),
	} {
		path := filepath.Join(os.Args[1], name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			log.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			log.Fatal(err)
		}
	}
	fmt.Println(cli.Release)
}
