package pool

import (
	"maps"
	"slices"

	"tutti/internal/job"
	"tutti/internal/tree/wire"
)

// jobIDs gives the jobs of all launches IDs of the pool's own, since each launch counts its jobs from 1.
// A launch knows the others' jobs, its guests, by those.
type jobIDs struct {
	entries map[job.ID]*entry
	// own maps each client's IDs to the pool's, and guests holds the others' jobs that it knows.
	own    map[*client]map[job.ID]job.ID
	guests map[*client]map[job.ID]bool
	last   job.ID
}

type entry struct {
	client *client
	own    job.ID
	// outline is set once its launch has tried to connect, and hosts are the clients that have been given it.
	outline *wire.Outline
	hosts   map[*client]bool
}

func newJobIDs() jobIDs {
	return jobIDs{
		entries: map[job.ID]*entry{}, own: map[*client]map[job.ID]job.ID{}, guests: map[*client]map[job.ID]bool{},
	}
}

// enter returns the pool's ID for one that a client uses.
func (d *jobIDs) enter(c *client, id job.ID) job.ID {
	if id >= wire.FirstGuest {
		return id
	}
	if d.own[c] == nil {
		d.own[c], d.guests[c] = map[job.ID]job.ID{}, map[job.ID]bool{}
	}
	if d.own[c][id] == 0 {
		d.last++
		d.own[c][id] = wire.FirstGuest | d.last
		d.entries[d.own[c][id]] = &entry{client: c, own: id, hosts: map[*client]bool{}}
	}
	return d.own[c][id]
}

// idFor is the inverse of enter.
func (d *jobIDs) idFor(c *client, id job.ID) job.ID {
	if e := d.entries[id]; e != nil && e.client == c {
		return e.own
	}
	return id
}

func (d *jobIDs) describe(c *client, outlines []wire.Outline) {
	for _, outline := range outlines {
		outline.Job = d.enter(c, outline.Job)
		if e := d.entries[outline.Job]; e != nil {
			e.outline = &outline
		}
	}
}

// introduce tells one client of all the jobs that another knows, any of which may be in its communicator.
// It returns the last that is new to it, or 0.
func (d *jobIDs) introduce(known, to *client) (last job.ID) {
	ids := slices.AppendSeq(slices.Collect(maps.Values(d.own[known])), maps.Keys(d.guests[known]))
	slices.Sort(ids)

	var outlines []wire.Outline
	for _, id := range ids {
		if e := d.entries[id]; e.client != to && e.outline != nil && !e.hosts[to] {
			e.hosts[to], d.guests[to][id] = true, true
			outlines, last = append(outlines, *e.outline), id
		}
	}
	if outlines != nil {
		to.tell(wire.Pool{Outlines: outlines})
	}
	return last
}

// remove tells those who know of a job that it has ended.
func (d *jobIDs) remove(id job.ID) {
	e := d.entries[id]
	if e == nil {
		return
	}
	for c := range e.hosts {
		delete(d.guests[c], id)
		c.tell(wire.Pool{Forget: id})
	}
	delete(d.own[e.client], e.own)
	delete(d.entries, id)
}

// dismiss follows the removal of a client's own jobs.
func (d *jobIDs) dismiss(c *client) {
	for id := range d.guests[c] {
		delete(d.entries[id].hosts, c)
	}
	delete(d.own, c)
	delete(d.guests, c)
}
