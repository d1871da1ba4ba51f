package cli

import (
	"cmp"
	"os"
	"strings"

	"tutti/internal/job"
)

func streams(field func(*job.RankLogs) *job.StreamChoice) func(*parser, string) error {
	return func(p *parser, value string) (err error) {
		*field(&p.torchrun.settings.Logs), err = streamChoice(value)
		return err
	}
}

// streamChoice reads "3" or "0:1,1:2".
func streamChoice(value string) (choice job.StreamChoice, err error) {
	if matches(`[0-3]`, value) {
		return job.StreamChoice{All: job.Stream(value[0] - '0')}, nil
	}
	if !matches(`\d+:[0-3](,\d+:[0-3])*`, value) {
		return choice, job.Errorf("%.60q is not a choice of streams", value).
			Advise("give 1 for stdout, 2 for stderr or 3 for both, or one for each local rank as in 0:1,1:3")
	}

	choice.ByLocal = map[int]job.Stream{}
	for item := range strings.SplitSeq(value, ",") {
		rank, sum, _ := strings.Cut(item, ":")
		local, err := count(rank, 0)
		if err != nil {
			return choice, err
		}
		choice.ByLocal[local] = job.Stream(sum[0] - '0')
	}
	return choice, nil
}

func setShownRanks(p *parser, value string) error {
	logs := &p.torchrun.settings.Logs
	logs.Shown = nil
	if value == "" {
		return nil
	}

	for word := range strings.SplitSeq(value, ",") {
		local, err := count(strings.TrimSpace(word), 0)
		if err != nil {
			return err
		}
		logs.Shown = append(logs.Shown, local)
	}
	return nil
}

// settleLogs chooses their folder. Without --log-dir there is one only if some output would otherwise be lost.
func (t *torchrun) settleLogs(input Input) (err error) {
	const uniqueLetters, longestID = 8, 200
	logs := &t.settings.Logs
	id := strings.ReplaceAll(t.settings.RunID, "/", "_")
	logs.Run = id[:min(len(id), longestID)] + "_" + newID()[:uniqueLetters]

	dir := t.logDir
	hidesSome := !logs.Redirects.IsEmpty() || !logs.Tee.IsEmpty() && len(logs.Shown) > 0
	if dir == "" && hidesSome {
		dir = cmp.Or(input.Env.Get("TMPDIR"), "/tmp") + "/torchelastic_" + newID()[:uniqueLetters]
	}
	if dir != "" && dir != os.DevNull {
		logs.Dir, err = absolute(input.Dir, dir)
	}
	return err
}
