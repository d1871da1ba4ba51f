package cli

import (
	"slices"
	"strings"
	"sync"

	"tutti/internal/job"
)

// torchrunTable has every flag of PyTorch 2.13's torch/distributed/run.py. Each is also spelt with underscores. A
// PET_ variable sets each that is not flagOnly.
func torchrunTable() []foreign {
	const elsewhere = "write the lines to files with --tee, and search those"
	return slices.Concat(torchrunNodeRows(), []foreign{
		{flags: "--nproc-per-node", value: "N|gpu|cpu|auto", fate: obeyed(
			"start N ranks on each node (default 1), or one for each GPU or CPU; auto counts GPUs if there are any",
			setRanksPerNode)},
		{flags: "--max-restarts", value: "N", fate: obeyed("start the job again after a failure, up to N times",
			as("max-restarts").obey)},
		{flags: "--role", value: "NAME", fate: obeyed("the value of ROLE_NAME (default: default)",
			text(func(t *torchrun) *string { return &t.settings.Role }))},

		{flags: "-m --module", fate: asSwitch("run the program as python -m does",
			toggle(func(p *parser) *bool { return &p.torchrun.module }))},
		{flags: "--no-python", fate: asSwitch("run the program itself, and not with Python",
			toggle(func(p *parser) *bool { return &p.torchrun.noPython }))},
		{flags: "--run-path", fate: asSwitch("run the script with the environment's Python, whatever else is said",
			toggle(func(p *parser) *bool { return &p.torchrun.runPath }))},

		{flags: "--log-dir", value: "DIR", fate: obeyed("keep the ranks' files in a new folder below DIR",
			text(func(t *torchrun) *string { return &t.logDir }))},
		{flags: "-r --redirects", value: "STREAMS", fate: obeyed(
			"write 1 (stdout), 2 (stderr) or 3 (both) to files instead; 0:1,1:3 chooses for each local rank",
			streams(func(l *job.RankLogs) *job.StreamChoice { return &l.Redirects }))},
		{flags: "-t --tee", value: "STREAMS", fate: obeyed("the same, and show them too, after the role and local rank",
			streams(func(l *job.RankLogs) *job.StreamChoice { return &l.Tee }))},
		{flags: "--local-ranks-filter", value: "LIST", fate: obeyed("show only the output of these local ranks",
			setShownRanks)},

		{flags: "--numa-binding", value: "node|socket|exclusive|core-complex", flagOnly: true,
			fate: obeyed("in each mode, bind a rank to its share of the cores nearest to its GPU", bindNearGPUs)},
		{flags: "--signals-to-handle", value: "LIST", fate: obeyed("have these signals end the job too, as in SIGUSR1",
			setHandledSignals)},
		{flags: "--shutdown-timeout", value: "SECONDS", fate: as("grace")},

		{flags: "--monitor-interval", value: "SECONDS", fate: harmless},
		{flags: "--start-method", value: "spawn|fork|forkserver", fate: harmless},
		{flags: "--event-log-handler", value: "NAME", fate: ignored("use --report or -v").but("null")},
		{flags: "--logs-specs", value: "NAME", flagOnly: true,
			fate: refused("it names a Python plug-in; use --log-dir, --redirects and --tee").but("default")},
		{flags: "--duplicate-stdout-filters", value: "LIST", fate: refused(elsewhere)},
		{flags: "--duplicate-stderr-filters", value: "LIST", fate: refused(elsewhere)},
		{flags: "--virtual-local-rank", fate: refused("LOCAL_RANK is always the rank on its node; pick the GPU by it")},
	})
}

// torchrunVariables are those that torchrun reads beside the PET_ ones, which override them.
func torchrunVariables() []foreign {
	return []foreign{
		{variables: "TORCH_ELASTIC_SHUTDOWN_TIMEOUT", fate: as("grace")},
		{variables: "TORCHELASTIC_LOG_LINE_PREFIX_TEMPLATE",
			fate: obeyed("", text(func(t *torchrun) *string { return &t.settings.Logs.Prefix }))},
		{variables: "TORCHELASTIC_ENABLE_FILE_TIMER", fate: refused("use --idle-timeout to end a hang").but("false")},
	}
}

// TorchrunSettings lists torchrun's flags and variables, for the tests that compare tutti with it.
func TorchrunSettings() []Foreign {
	return describeRows(slices.Concat(torchrunTable(), torchrunVariables()))
}

// torchrunOption is a row as an option. variable is "" if it has none.
type torchrunOption struct {
	*option
	variable string
}

var (
	torchrunIndex     []torchrunOption
	torchrunIndexOnce sync.Once
)

func torchrunOptions() []torchrunOption {
	torchrunIndexOnce.Do(func() {
		for _, row := range torchrunTable() {
			o := torchrunOption{option: row.option()}
			if !row.flagOnly {
				o.variable = "PET_" + strings.ToUpper(strings.ReplaceAll(o.longName(), "-", "_"))
			}
			torchrunIndex = append(torchrunIndex, o)
		}
	})
	return torchrunIndex
}

// matchTorchrun returns the option that a flag names exactly, or else all that it abbreviates, as argparse allows.
func matchTorchrun(flag string) (exact *option, abbreviated []*option) {
	name := strings.ReplaceAll(bare(flag), "_", "-")
	for _, o := range torchrunOptions() {
		if slices.ContainsFunc(o.spellings(), func(spelling string) bool { return bare(spelling) == name }) {
			return o.option, nil
		}
		if name != "" && strings.HasPrefix(flag, "--") && strings.HasPrefix(o.longName(), name) {
			abbreviated = append(abbreviated, o.option)
		}
	}
	return nil, abbreviated
}

// findUnderTorchrun prefers torchrun's flags to tutti's own, and those to abbreviations.
func findUnderTorchrun(flag string) (*option, error) {
	exact, abbreviated := matchTorchrun(flag)
	own := findOption(bare(flag))
	switch {
	case exact != nil:
		return exact, nil
	case own != nil, len(abbreviated) == 0:
		return own, nil
	case len(abbreviated) == 1:
		return abbreviated[0], nil
	}

	var names []string
	for _, o := range abbreviated {
		names = append(names, "--"+o.longName())
	}
	return nil, job.Errorf("%s is short for several flags", flag).Advise("choose from %s", strings.Join(names, ", "))
}

// isOnlyTorchruns leaves out -r and -t, which other launchers have with other meanings.
func isOnlyTorchruns(flag string) bool {
	exact, _ := matchTorchrun(flag)
	return exact != nil && findOption(bare(flag)) == nil && flag != "-r" && flag != "-t"
}

// joinedStreams reads -r3 and -t0:1.
func joinedStreams(word string) (flag, value string, joined bool) {
	if len(word) < 3 || !isNumber(word[2:3]) {
		return "", "", false
	}
	return word[:2], word[2:], word[:2] == "-r" || word[:2] == "-t"
}

func torchrunSpellings() (spellings []string) {
	for _, o := range torchrunOptions() {
		spellings = append(spellings, "--"+o.longName())
	}
	return spellings
}
