package cli

import "slices"

// Release is tutti's version.
const Release = "0.1.0"

// The usage of each subcommand is shown both in its errors and in the help.
const (
	StatusUsage = "tutti status [--stacks] [--json] [ID | ID.N | JOBID]"
	TopUsage    = "tutti top [--once] [--json] [ID | ID.N | JOBID]"
	CancelUsage = "tutti cancel ID | ID.N"
	DrainUsage  = "tutti drain ID"
	ShowUsage   = "tutti show [--failed] [--json | --html PAGE] LOG|REPORT"
	DoctorUsage = "tutti doctor [--json] [host flags] [program]"
	PoolUsage   = "tutti pool [flags] [command | --jobs FILE --log LOG]"
)

// RendezvousUsage is that of a command which is started once on each node.
const RendezvousUsage = "tutti --nnodes N --node-rank I --rendezvous HOST:PORT [flags] program"

// Flag is what the help, the manual page and completion show of an option.
type Flag struct {
	Spellings []string
	// Value names the flag's value, and is empty for a switch.
	Value string
	Help  string
}

// Flags returns every flag of a launch.
func Flags() []Flag { return describe(options()) }

// FlagsOf returns the flags of one topic of the help, which may have none.
func FlagsOf(topic string) []Flag {
	if topic == TorchrunName {
		var all []*option
		for _, o := range torchrunOptions() {
			all = append(all, o.option)
		}
		return describe(all)
	}

	for _, g := range append(slices.Clip(groups()), group{"pool", append(new(Pool).options(), lineOptions(new(Job))...)}) {
		if g.topic == topic {
			return describe(g.options)
		}
	}
	return nil
}

func describe(options []*option) (flags []Flag) {
	for _, o := range options {
		flags = append(flags, Flag{Spellings: o.spellings(), Value: o.value, Help: o.help})
	}
	return flags
}
