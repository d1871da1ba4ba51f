package agent

import (
	"os"
	"slices"

	"tutti/internal/job"
	"tutti/internal/wire"
)

// feeder returns the task that begins to pass on the launcher's stdin, for when the local ranks have started.
func (a *agent) feeder(j *localJob) func() {
	if j.Stdin == job.NoRank {
		return func() {}
	}
	below := a.tree.Towards(job.Proc{Job: j.Job, Rank: j.Stdin})
	return func() {
		if len(below)+len(j.readers) > 0 || j.Stdin == job.AllRanks {
			go a.feed(j.readers, below, j.Stdin == job.AllRanks)
		}
	}
}

// feed writes each chunk to the local readers and the agents below, and so goes at the pace of the slowest.
// When the only reader has stopped reading, it takes no more. Other nodes' readers must not be held up so.
func (a *agent) feed(readers []*os.File, below []*wire.Link, shared bool) {
	defer func() {
		for _, reader := range readers {
			_ = reader.Close()
		}
	}()
	for shared || len(readers)+len(below) > 0 {
		var chunk job.Chunk
		select {
		case chunk = <-a.input:
		case <-a.orphaned:
			return
		}
		below = slices.DeleteFunc(below, func(link *wire.Link) bool { return link.SendChunk(chunk) != nil })
		if len(chunk.Data) == 0 {
			return
		}
		readers = slices.DeleteFunc(readers, func(reader *os.File) bool {
			_, err := reader.Write(chunk.Data)
			return err != nil && reader.Close() == nil
		})
		a.parent.Release(chunk)
	}
}
