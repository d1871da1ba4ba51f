package subprocess

import (
	"context"
	"fmt"
	"io"
	"time"

	"tutti/internal/job"
	"tutti/internal/sys/deadlines"
	"tutti/internal/sys/proc"
)

// Query runs a command that should answer at once, and returns what it printed.
func Query(ctx context.Context, starter proc.Starter, env job.Env, argv ...string) (string, error) {
	const limit, maxAnswer = 30 * time.Second, 4 << 20
	path, err := proc.Find(argv[0], env.Get("PATH"))
	if err != nil {
		return "", fmt.Errorf("cannot run %s: %w", argv[0], err)
	}
	h, err := Start(starter, proc.Command{Path: path, Argv: argv, Env: env, DieWithParent: true})
	if err != nil {
		return "", fmt.Errorf("cannot run %s: %w", argv[0], err)
	}

	ctx, cancel := deadlines.WithLimit(ctx, limit)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = h.Close() })()
	answer, _ := io.ReadAll(io.LimitReader(h, maxAnswer))

	h.End(ctx, ExitWait)
	if h.Outcome() != 0 {
		return string(answer), fmt.Errorf("%s failed: %s", argv[0], h.LastWords())
	}
	return string(answer), nil
}
