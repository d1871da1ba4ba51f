package help

import (
	_ "embed"
	"slices"
	"strings"
	"sync"

	"github.com/pelletier/go-toml/v2"

	"tutti/internal/cli"
)

//go:embed topics.toml
var topicsFile string

// contents are all the texts but those of the flags, which stand beside their actions.
type contents struct {
	// Examples and Flags are on the first screen.
	Examples, Flags []entry
	// Launch, Command and Reference are the three parts of the manual page.
	Launch, Command, Reference []topic
}

// topic is a part of the help, and a section of the manual page. It has the flags of the group of its name.
type topic struct {
	// Names begins with the topic's own name, which other launchers' names for it follow.
	Names, Title string
	// About holds paragraphs, with a blank line between them.
	About           string
	Terms, Examples []entry
}

// entry is a term and its meaning, or a command and what it does.
type entry struct{ Head, Text string }

// texts decodes the file only when help is wanted, so that a launch does not pay for it.
var texts = sync.OnceValue(func() (all contents) {
	err := toml.NewDecoder(strings.NewReader(topicsFile)).DisallowUnknownFields().Decode(&all)
	if err != nil {
		panic(err) // The file is part of the program, and every test of the help reads it.
	}

	for i, t := range all.Reference {
		if t.name() == "examples" {
			all.Reference[i].Examples = slices.Concat(all.Examples, t.Examples)
		}
	}
	return all
})

func topics() []topic { return slices.Concat(texts().Launch, texts().Command, texts().Reference) }

func topicNames() (names []string) {
	for _, t := range topics() {
		names = append(names, t.name())
	}
	return names
}

func (t topic) name() string { return strings.Fields(t.Names)[0] }

// usage is empty unless the topic is a subcommand.
func (t topic) usage() string {
	return map[string]string{
		"status": cli.StatusUsage, "cancel": cli.CancelUsage, "drain": cli.DrainUsage, "doctor": cli.DoctorUsage,
		"pool": cli.PoolUsage, "show": cli.ShowUsage, "top": cli.TopUsage,
	}[t.name()]
}

// entries lists the topic's terms, and then its flags.
func (t topic) entries() []entry {
	entries := slices.Clone(t.Terms)
	for _, flag := range cli.FlagsOf(t.name()) {
		entries = append(entries, entryOf(flag))
	}
	return entries
}

func entryOf(flag cli.Flag) entry {
	return entry{strings.TrimSpace(strings.Join(flag.Spellings, ", ") + " " + flag.Value), flag.Help}
}
