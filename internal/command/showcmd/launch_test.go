package showcmd

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"tutti/internal/cli"
	"tutti/internal/debug/profile"
	"tutti/internal/job"
	"tutti/internal/launcher/verdict"
)

// sampledReport has a last rank that works while the others wait. Its memory changes at every step.
func sampledReport(size int, text string) verdict.Report {
	report := verdict.Report{
		Version: 1, Command: []string{"./solver", text}, History: &profile.History{StepSeconds: 2},
		Summary: &profile.Summary{Headline: "they ran " + text, Findings: []profile.Finding{{Text: "slow " + text}}},
	}
	for r := range size {
		waiter := rank{Job: job.First, Rank: r, Host: text, Status: new(0), MPIShare: new(0.9)}
		report.Ranks = append(report.Ranks, waiter)
	}
	report.Ranks[size-1].MPIShare = new(0.04)

	perRow := (size + profile.MaxRows - 1) / profile.MaxRows
	for first := 0; first < size; first += perRow {
		row := profile.Row{FirstRank: first, LastRank: min(first+perRow, size) - 1}
		for step := range profile.MaxSteps {
			row.MPIShare = append(row.MPIShare, report.Ranks[first].MPIShare)
			row.CPUPercent = append(row.CPUPercent, nil)
			row.RSS = append(row.RSS, new(float64(step%2<<30)))
		}
		report.History.Rows = append(report.History.Rows, row)
	}
	return report
}

func launchPageOf(t *testing.T, report verdict.Report) (string, error) {
	t.Helper()
	text, err := json.Marshal(report)
	must(t, err)
	asked := cli.Show{File: t.TempDir() + "/report", HTML: t.TempDir() + "/page"}
	must(t, os.WriteFile(asked.File, text, 0o600))

	_, err = showFile(t, 0, asked)
	page, _ := os.ReadFile(asked.HTML)
	return string(page), err
}

func TestAReportsPageHasItsFindingsAboveTheRanksOverTime(t *testing.T) {
	report := sampledReport(2, "n1")
	report.History.Rows[1].MPIShare[64] = nil
	page, err := launchPageOf(t, report)
	must(t, err)
	expectIn(t, page,
		`x="0" y="0" width="880" height="32" fill="#d9822b"><title>rank 0, 0.00s to 4m16s: 90%<`,
		`x="0" y="32" width="440" height="32" fill="#17558f"><title>rank 1, 0.00s to 2m08s: 4%<`,
		"<title>rank 1, 2m10s to 4m16s: 4%<", "<title>rank 1 on n1, 4%<",
		">lowest: rank 1 on n1, 4%; highest: rank 0 on n1, 90%<")

	order := regexp.MustCompile(`(?s)they ran n1.*<li>slow n1</li>.*>Time in MPI<.*>Memory<.*>1</td>.*>0</td>`)
	if !order.MatchString(page) || strings.Contains(page, ">CPU<") {
		t.Errorf("got %.9000s", page)
	}
}

func TestOneRankOfTenThousandIsFoundOnASmallPage(t *testing.T) {
	report := sampledReport(10_000, strings.Repeat("<", 1000))
	for i, row := range report.History.Rows {
		report.History.Rows[i].MPIShare, report.History.Rows[i].CPUPercent = row.RSS, row.RSS
	}
	page, err := launchPageOf(t, report)
	must(t, err)

	expectIn(t, page, "mean of 157 ranks", "<title>lowest: rank 9999 on", "Only 256 of 10000 ranks",
		"<tbody>\n<tr class=\"succeeded\"><td class=\"number\">9999<")
	if len(page) > 5e6 {
		t.Errorf("it has %d bytes", len(page))
	}
}

func TestAReportsTextStaysText(t *testing.T) {
	tagsOf := func(text string) []string {
		page, err := launchPageOf(t, sampledReport(2, text))
		must(t, err)
		return regexp.MustCompile(`<[^>]*>|\x1b`).FindAllString(page, -1)
	}
	if !slices.Equal(tagsOf("plain"), tagsOf("</title></li><img src=x>\"\x1b")) {
		t.Error("the text has made markup")
	}
}

func TestAReportWithoutAHistoryGetsAPageWithoutAPicture(t *testing.T) {
	for _, file := range []string{"testdata/report.json", "testdata/report-without-usage.json"} {
		asked := cli.Show{File: file, HTML: t.TempDir() + "/page"}
		_, err := showFile(t, 0, asked)
		must(t, err)

		page := contentsOf(t, asked.HTML)
		expectIn(t, page, "<h2>Ranks</h2>", "run the job with --summary")
		if strings.Contains(page, "<svg") {
			t.Errorf("%s has a picture", file)
		}
	}
}

func TestADamagedHistoryIsRefused(t *testing.T) {
	for name, damage := range map[string]func(*profile.History){
		"no rows":      func(h *profile.History) { h.Rows = nil },
		"no steps":     func(h *profile.History) { h.Rows = []profile.Row{{}} },
		"no time":      func(h *profile.History) { h.StepSeconds = 0 },
		"endless time": func(h *profile.History) { h.StepSeconds = 1e308 },
		"a short row":  func(h *profile.History) { h.Rows[1].MPIShare = nil },
		"a rank twice": func(h *profile.History) { h.Rows[1] = h.Rows[0] },
	} {
		report := sampledReport(2, "n1")
		damage(report.History)
		page, err := launchPageOf(t, report)
		if page != "" || !strings.Contains(fmt.Sprint(err), "its history is damaged") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
