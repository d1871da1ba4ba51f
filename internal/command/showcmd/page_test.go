package showcmd

import (
	"fmt"
	"html"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"tutti/internal/cli"
	"tutti/internal/command/showcmd/chart"
)

func pageOf(t *testing.T, p *pool) string {
	t.Helper()
	s := newStudy(p.records)
	page, err := renderPage("cases.log", s, s.lines)
	must(t, err)
	return string(page)
}

func expectIn(t *testing.T, page string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(page, part) {
			t.Errorf("the page lacks %q", part)
		}
	}
}

func TestAPageHasEveryAttemptAndTheLastOfEachLine(t *testing.T) {
	page := pageOf(t, smallStudy())
	expectIn(t, page,
		"5 lines and 6 attempts, in 2 runs", "<dt>failed</dt><dd>2</dd>", "<dt>cores busy</dt><dd>50%</dd>",
		"<title>1h00m between runs</title>", "<td class=\"text\">out/1</td>", "exited with status 2<small>",
		`<a class="failed"><title>line 2, attempt 1: failed after 1.00s, with 2 cores on n1`,
		`<a class="stopped" href="#row3"><title>line 4,`, `<tr id="row3" class="stopped"><td class="number">4<`)

	if bars, rows := strings.Count(page, "<a "), strings.Count(page, "<tr id="); bars != 6 || rows != 5 {
		t.Errorf("it has %d bars and %d rows", bars, rows)
	}
	outside := regexp.MustCompile(`<script|<link|src=|@import|href="[^#]|url\([^#]`).FindString(page)
	if outside != "" {
		t.Errorf("it has %s", outside)
	}
}

func TestALinesTextStaysText(t *testing.T) {
	tags := regexp.MustCompile(`<[^>]*>`)
	plain := tags.FindAllString(pageOf(t, withText("plain")), -1)
	for _, text := range []string{
		"</script><img src=x>", `"><svg onload=alert(1)>`, "</title></a></svg><!--", "{{.File}}&lt;", "]]></style>",
	} {
		page := pageOf(t, withText(text))
		if !slices.Equal(tags.FindAllString(page, -1), plain) {
			t.Errorf("%s changes the markup", text)
		}
		expectIn(t, html.UnescapeString(page), "<code>"+text+"</code>")
	}
}

func TestAPageIsSmallWhateverTheLines(t *testing.T) {
	long := strings.Repeat("&", 500)
	for _, lines := range []int{chart.MaxBars, 100_000} {
		p := &pool{}
		p.begin()
		for i := range lines {
			r := p.try(i+1, long, 1+i%200)
			r.Cause.Message, r.Name, r.Results, r.Hosts[0], r.Dir = long, long, long, long, long[i%2:]
		}

		page := pageOf(t, p)
		rows := strings.Count(page, "<tr id=")
		if len(page) >= 5_000_000 || rows < 100 {
			t.Errorf("%d lines give %d bytes and %d rows", lines, len(page), rows)
		}
		expectIn(t, page, "failed for other causes",
			fmt.Sprintf("Of the %d that are left out, %[1]d did not succeed", lines-rows))
	}
}

func TestOneFailureAmongManyIsListedAndMarked(t *testing.T) {
	p := &pool{}
	p.begin()
	for i := range 3000 {
		p.try(i+1, "./heat", 0)
	}
	p.try(3001, "./heat", 1)

	page := pageOf(t, p)
	expectIn(t, page, `<tr id="row1" class="failed"><td class="number">3001<`, "3001 attempts are too many to draw",
		`<rect class="ending" x="1076"`, "Of the 1001 that are left out, all succeeded")
}

func TestAScriptIsAsHighAsItsMeanCores(t *testing.T) {
	p := &pool{}
	p.play("1a+")
	p.records[0].Cores, p.records[0].CoreSeconds = 4, 1
	expectIn(t, pageOf(t, p), "is drawn with their mean",
		`<rect x="0" y="225" width="1080" height="75"/><text x="540" y="263">1</text>`)
}

func TestAPageIsPrivateAlsoWhereItReplacesOne(t *testing.T) {
	asked := cli.Show{File: fileWith(t, smallStudy().log(t)), HTML: t.TempDir() + "/page.html"}
	for range 2 {
		_, err := showFile(t, 0, asked)
		must(t, err)
		info, err := os.Stat(asked.HTML)
		must(t, err)
		if info.Mode() != 0o600 {
			t.Errorf("its mode is %v", info.Mode())
		}
		must(t, os.Chmod(asked.HTML, 0o644))
	}
}

func TestAPageReplacesNoLog(t *testing.T) {
	log, other := fileWith(t, ""), fileWith(t, smallStudy().log(t))
	must(t, os.Symlink(log, log+".link"))
	must(t, os.Link(log, log+".hard"))

	for page, want := range map[string]string{
		log: "the log itself", log + ".link": "the log itself", log + ".hard": "the log itself", other: "no HTML page",
	} {
		before := contentsOf(t, page)
		_, err := showFile(t, 0, cli.Show{File: log, HTML: page})
		if err == nil || !strings.Contains(err.Error(), want) || contentsOf(t, page) != before {
			t.Errorf("%s: got %v", page, err)
		}
	}
}
