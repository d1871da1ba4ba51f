package sched

import (
	"context"
	"encoding/json"
	"io"
	"time"

	"tutti/internal/sys/deadlines"
)

// ReadAnswers takes one list from a Visitor's tutti, which sends no other until it is asked to.
func ReadAnswers[Answer any](ctx context.Context, far io.ReadCloser) (answers []Answer, err error) {
	const limit, maxAnswer = 2 * time.Minute, 1 << 30
	ctx, cancel := deadlines.WithLimit(ctx, limit)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = far.Close() })()

	err = json.NewDecoder(io.LimitReader(far, maxAnswer)).Decode(&answers)
	return answers, err
}
