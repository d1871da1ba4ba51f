package launcher

import (
	"context"
	"slices"

	"tutti/internal/job"
	"tutti/internal/tree/input"
	"tutti/internal/tree/link"
	"tutti/internal/tree/wire"
)

// forward sends stdin down some links, until it or they or ctx end.
func forward(ctx context.Context, stdin *input.Source, readers job.Proc, links []*wire.Link) error {
	return stdin.Send(ctx, link.MaxChunk, func(data []byte) bool {
		chunk := link.Chunk{Proc: readers, Stream: job.Stdin, Data: data}
		links = slices.DeleteFunc(links, func(l *wire.Link) bool { return l.SendChunk(chunk) != nil })
		return len(links) > 0
	})
}
