package doctor

import (
	"context"
	"io"
	"os"
	"slices"
	"strings"

	"tutti/internal/command/probe"
	"tutti/internal/debug/diagnosis"
	"tutti/internal/job"
	"tutti/internal/launcher/verdict"
	"tutti/internal/runtimes/mpilib"
	"tutti/internal/sys/proc"
)

// prober runs each trial as a launch of its own, so that one that crashes or hangs costs only itself.
type prober struct {
	Options
	mpi, program string
	library      mpilib.Library
}

func trials() []probe.Trial {
	return []probe.Trial{probe.Init, probe.Split, probe.Spawn, probe.Connect, probe.Names}
}

func skipped(trials []probe.Trial) diagnosis.Finding {
	var names []string
	for _, trial := range trials {
		names = append(names, string(trial))
	}
	return diagnosis.Finding{
		Check: "MPI", Level: diagnosis.Skipped, Message: strings.Join(names, ", ") + " were not tried",
		Fix: "repair what has failed, and run this again",
	}
}

func (p prober) tryAll(ctx context.Context) (found []diagnosis.Finding) {
	for i, trial := range trials() {
		if trial == probe.Spawn && p.library == mpilib.CrayMPICH {
			rest := skipped(trials()[i:])
			rest.Message, rest.Fix = rest.Message+", since tutti serves none of them to Cray MPICH", ""
			return append(found, rest)
		}

		finding := diagnosis.Finding{Check: "MPI " + string(trial), Level: diagnosis.OK}
		output, passed := p.try(ctx, trial)
		if finding.Message = output; !passed {
			finding.Level, finding.Fix = diagnosis.Warning, "this matters only to programs that use it"
		}
		if !passed && trial == probe.Init {
			finding.Level, finding.Fix = diagnosis.Faulty, "run `tutti -n 2` on a program of yours to see the library's whole message"
			return append(found, finding, skipped(trials()[1:]))
		}
		found = append(found, finding)
	}
	return found
}

// try returns what the probe reported, or else what tutti said of its failure.
func (p prober) try(ctx context.Context, trial probe.Trial) (message string, passed bool) {
	mapping := []string{"--map-by", "node"}
	if trial == probe.Split {
		mapping = []string{"--map-by", "core", "--bind-to", "core:overload-allowed"}
	}
	// The user's flags may set another time limit. Go's preemption signals would interrupt the library's system calls.
	own := strings.Fields("tutti --timeout 30 --grace 1 --stdin none --report= -x GODEBUG=asyncpreemptoff=1")
	if p.library == mpilib.CrayMPICH { // The probe loads the library only once it runs.
		own = append(own, "--pals")
	}
	argv := slices.Concat(own, p.Flags,
		mapping, []string{"--quiet", "--oversubscribe", "-n", "2"}, probe.Argv(p.program, p.mpi, trial))
	output, succeeded := p.launch(ctx, argv)
	if _, rest, found := strings.Cut(output, probe.Passed); found && succeeded {
		message, _, _ = strings.Cut(rest, "\n")
		return message, true
	}
	var said []string
	for line := range strings.Lines(output) {
		if text, own := strings.CutPrefix(strings.TrimSpace(line), "tutti: "); own && !strings.HasPrefix(text, "stopped ") {
			text, _, _ = strings.Cut(text, " (/proc/self/exe")
			said = append(said, strings.Replace(text, "the job reached", "it hung, and reached", 1))
		}
	}
	if len(said) == 0 {
		return "the probe ended without a result", false
	}
	return strings.Join(slices.Compact(said), "; "), false
}

func (p prober) launch(ctx context.Context, argv []string) (output string, succeeded bool) {
	const maxOutput = 1 << 20
	reader, writer, err := os.Pipe()
	if err != nil {
		return verdict.Format(0, err.Error()), false
	}
	defer reader.Close()

	process, err := p.Processes.Start(proc.Command{
		Path: p.Binary.Path, Argv: argv, Env: p.Command.Spec.Env.Without(job.Names("TUTTI_JSON", "TUTTI_REPORT")),
		Files: []uintptr{0, writer.Fd(), writer.Fd()}, DieWithParent: true,
	})
	_ = writer.Close()
	if err != nil {
		return verdict.Format(0, err.Error()), false
	}
	defer context.AfterFunc(ctx, process.Kill)()

	text, _ := io.ReadAll(io.LimitReader(reader, maxOutput))
	_, _ = io.Copy(io.Discard, reader)
	return string(text), process.Wait() == 0
}
