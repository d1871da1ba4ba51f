package profile

import (
	"cmp"
	"fmt"
	"slices"

	"tutti/internal/job"
	"tutti/internal/job/wording"
)

// Run is what the launcher knows of the job.
type Run struct {
	// Ranks counts those that have started.
	Ranks   int
	Seconds float64
	Hosts   []string
}

// Summary has at most seven findings, since each of its steps gives at most one.
func (d *Digest) Summary(run Run) Summary {
	s := Summary{Headline: d.headline(run), Findings: []Finding{}}
	for _, f := range []Finding{
		d.imbalance(run), d.crowding(run), d.taken(run), d.idleCores(), d.transfers(run), d.growth(run), d.missing(run),
	} {
		if f.Text != "" {
			f.Cost = rounded(f.Cost, 1000)
			s.Findings = append(s.Findings, f)
		}
	}

	slices.SortStableFunc(s.Findings, func(a, b Finding) int { return cmp.Compare(b.Cost, a.Cost) })
	return s
}

// Lines gives it as it is printed.
func (s Summary) Lines() []string {
	lines := []string{s.Headline}
	for _, f := range s.Findings {
		lines = append(lines, f.Text)
	}
	return lines
}

func percent(share float64) string { return fmt.Sprintf("%.0f%%", 100*min(share, 1)) }

func (run Run) name(proc job.Proc, node int) string {
	return fmt.Sprintf("%v on %s", proc, wording.Show(run.Hosts[node]))
}

// more ends a line about the worst of some ranks.
func (c Cause) more() string {
	if c.Ranks == 1 {
		return ""
	}
	return fmt.Sprintf(" (the worst of %d such ranks)", c.Ranks)
}

func (d *Digest) headline(run Run) string {
	const exactSamples = 400 // They give a share to within 5 points.
	line := fmt.Sprintf("%s ran for %s", wording.Count(run.Ranks, "rank"), wording.Seconds(run.Seconds))
	switch {
	case d.Samples == 0:
		return line
	case d.Samples < 2*leastSamples:
		return line + ", which is too short to measure the time in MPI"
	}

	share := percent(d.InMPI / d.Unwound)
	if d.Samples < exactSamples {
		share = "about " + share
	}

	// No stack counts in MPI_Init, nor in a script's steps that have no MPI library.
	whole, sampled := "it", d.Unwound/float64(d.Sampled)
	if sampled < 0.8*run.Seconds {
		whole = "the sampled " + wording.Seconds(sampled)
	}
	return fmt.Sprintf("%s, and spent %s of %s waiting in MPI", line, share, whole)
}

// imbalance gives that of the job which loses the most time.
func (d *Digest) imbalance(run Run) (worst Finding) {
	for _, balance := range d.Jobs {
		f := balance.finding(run)
		f.Cost *= min(ratio(float64(balance.Ranks), float64(run.Ranks)), 1)
		if f.Cost > worst.Cost {
			worst = f
		}
	}
	return worst
}

func (b *Balance) finding(run Run) Finding {
	const leastCost = 0.08
	top := b.Busiest
	margin := 1.2
	if b.Delayed {
		// Load stretches CPU time too, through caches. And a rank that does little may always lose its CPU in MPI,
		// which hides its work.
		margin = 2
		if top.Least < top.Whole/2 {
			return Finding{}
		}
	}

	light := b.waitersBelow(top.Least / margin)
	usual := ratio(light.Likely, float64(light.Ranks))
	cost := ratio(float64(light.Ranks)*(top.Likely-usual), float64(b.Ranks)*top.Whole)
	isManager := light.Ranks == 1 && b.Ranks > 2 // One rank that only hands out work is no fault.
	if cost < leastCost || top.Likely-usual < leastLoss || isManager {
		return Finding{}
	}

	if b.blamesNode(margin) {
		const form = "all %d ranks on %s computed %s of the time, the others %s; that node is slower, or has more work"
		node := b.Slowest
		share := node.Likely / float64(node.Ranks) / top.Whole
		host := wording.Show(run.Hosts[node.Node])
		return Finding{SlowNode, fmt.Sprintf(form, node.Ranks, host, percent(share), percent(usual/top.Whole)), cost}
	}

	others := "the others"
	if light.Ranks < b.Ranks-1 {
		others = fmt.Sprintf("and %d of the %d ranks only", light.Ranks, b.Ranks)
	}
	text := fmt.Sprintf("%s computed %s of the time, %s %s%s",
		run.name(top.Proc, top.Node), percent(top.Likely/top.Whole), others, percent(usual/top.Whole), top.where())
	return Finding{Imbalance, text, cost}
}

// blamesNode reports whether all ranks of one node are about as busy as the busiest, and nearly no other is.
func (b *Balance) blamesNode(margin float64) bool {
	node := b.Slowest
	if node.Ranks == 0 || node.Ranks == b.Ranks || node.Node != b.Busiest.Node {
		return false
	}
	areAlike := b.Busiest.Likely <= 1.5*node.Likely/float64(node.Ranks)
	notLight := b.Ranks - node.Ranks - b.waitersBelow(node.Least/margin).Ranks
	return areAlike && notLight < (node.Ranks+1)/2
}

func (w Work) where() string {
	switch {
	case w.Place == "" || w.PlaceShare < 0.1:
		return ""
	case w.PlaceShare > 0.5:
		return "; most of it in " + w.Place
	}
	return "; " + percent(w.PlaceShare) + " of it in " + w.Place
}

func (d *Digest) crowding(run Run) Finding {
	c, found := d.Causes[Crowding]
	if !found {
		return Finding{}
	}
	const form = "%d busy threads shared %s where %s ran%s; start fewer threads or ranks, or raise --cpus-per-rank"
	text := fmt.Sprintf(form, c.Figures[0], wording.Count(int(c.Figures[1]), "CPU"), run.name(c.Proc, c.Node), c.more())
	return Finding{Crowding, text, c.Share}
}

func (d *Digest) taken(run Run) Finding {
	c, found := d.Causes[CPUsTaken]
	if !found {
		return Finding{}
	}
	const form = "other processes took the CPUs of %s for %s of the time%s"
	return Finding{CPUsTaken, fmt.Sprintf(form, run.name(c.Proc, c.Node), percent(c.Share), c.more()), c.Share}
}

func (d *Digest) idleCores() Finding {
	const form = "the job left %d of its %d cores idle; start more ranks or threads, or ask for fewer cores"
	share := ratio(float64(d.IdleCores), float64(d.Cores))
	if share < 0.25 {
		return Finding{}
	}
	return Finding{IdleCores, fmt.Sprintf(form, d.IdleCores, d.Cores), share}
}

func (d *Digest) transfers(run Run) Finding {
	c, found := d.Causes[InputOutput]
	if !found {
		return Finding{}
	}
	text := fmt.Sprintf("%s spent %s of the time in I/O%s", run.name(c.Proc, c.Node), percent(c.Share), c.more())
	return Finding{InputOutput, text, c.Share}
}

// growth costs no time until the memory runs out.
func (d *Digest) growth(run Run) Finding {
	c, found := d.Causes[MemoryGrowth]
	if !found {
		return Finding{}
	}
	const form = "the memory of %s grew steadily, from %s to %s%s"
	from, to := wording.Size(c.Figures[0]), wording.Size(c.Figures[1])
	text := fmt.Sprintf(form, run.name(c.Proc, c.Node), from, to, c.more())
	return Finding{Kind: MemoryGrowth, Text: text}
}

func (d *Digest) missing(run Run) Finding {
	c, found := d.Causes[Missing]
	switch {
	case found:
		whom := run.name(c.Proc, c.Node)
		if c.Ranks > 1 {
			whom += fmt.Sprintf(" and %d more", c.Ranks-1)
		}
		const form = "time in MPI and imbalance are not known for %s, since %s"
		return Finding{Kind: Missing, Text: fmt.Sprintf(form, whom, c.Reason)}
	case d.Ranks < run.Ranks:
		const form = "this leaves out %s, whose nodes gave no samples"
		return Finding{Kind: Missing, Text: fmt.Sprintf(form, wording.Count(run.Ranks-d.Ranks, "rank"))}
	}
	return Finding{}
}
