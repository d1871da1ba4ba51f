// Command generate writes the manual page and the shells' completions into a directory, and prints the version.
package main

import (
	"fmt"
	"log"
	"os"
	"path/filepath"

	"tutti/internal/cli"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: generate DIRECTORY")
	}
	for name, text := range map[string]string{
		"man/man1/tutti.1": cli.Manual(), "bash-completion/completions/tutti": cli.BashCompletion(),
		"zsh/site-functions/_tutti": cli.ZshCompletion(), "fish/vendor_completions.d/tutti.fish": cli.FishCompletion(),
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
