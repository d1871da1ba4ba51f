// Package pmi speaks PMI-1 and PMI-2, the protocols with which MPICH and its relatives reach their launcher.
// It owns no socket: a Reader turns bytes into commands, and a Server turns commands into effects.
//
// It is a pure core.
package pmi

import (
	"fmt"
	"strconv"
	"strings"
)

// Field is one key and its value.
type Field struct{ Key, Value string }

// Command is one request or reply.
type Command struct {
	// Version is 1 or 2. The line that opens a PMI-2 session is itself in version 1.
	Version int
	Name    string
	Fields  []Field
	// Blocks holds the programs of a PMI-1 spawn, each with its own fields.
	Blocks []Command
}

// Lookup returns the first value of a key.
func (c Command) Lookup(key string) (string, bool) {
	for _, field := range c.Fields {
		if field.Key == key {
			return field.Value, true
		}
	}
	return "", false
}

// Get returns the first value of a key, or "".
func (c Command) Get(key string) string {
	value, _ := c.Lookup(key)
	return value
}

// Int returns a key's value as a number, or 0.
func (c Command) Int(key string) int {
	n, _ := strconv.Atoi(strings.TrimSpace(c.Get(key)))
	return n
}

// Encode gives the command's bytes.
func (c Command) Encode() []byte {
	if c.Version == 2 {
		var body strings.Builder
		for _, field := range append([]Field{{"cmd", c.Name}}, c.Fields...) {
			body.WriteString(field.Key + "=" + strings.ReplaceAll(field.Value, ";", ";;") + ";")
		}
		// MPICH aligns the length to the right and Slurm to the left. Both read this.
		return fmt.Appendf(nil, "%6d%s", body.Len(), body.String())
	}
	line := append([]byte("cmd="), c.Name...)
	for _, field := range c.Fields {
		// PMI-1 has no escapes, and a newline would start a reply that nobody asked for.
		line = append(line, " "+field.Key+"="+strings.ReplaceAll(field.Value, "\n", " ")...)
	}
	return append(line, '\n')
}
