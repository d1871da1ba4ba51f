package statuscmd

import (
	"cmp"
	"context"
	"errors"

	"tutti/internal/command/visit"
	"tutti/internal/debug/diagnosis"
	"tutti/internal/debug/status"
	"tutti/internal/job"
	"tutti/internal/sys/reexec"
)

// Ask looks on this machine, and then in the batch job that a question names.
func Ask(question diagnosis.Question) (answers []diagnosis.Overview, err error) {
	err = Follow(context.Background(), question, func(first []diagnosis.Overview) bool {
		answers = first
		return false
	})
	return answers, err
}

// Follow is Ask that asks again each time that take returns true. It ends with no error once no job answers.
func Follow(ctx context.Context, question diagnosis.Question, take func([]diagnosis.Overview) bool) error {
	f := follower{target: question.Target, take: take}
	answers, err := status.Ask(question)
	if err == nil && len(answers) == 0 && question.ID != "" {
		return f.followInJob(ctx, question)
	}

	for err == nil && len(answers) > 0 && f.pass(answers) {
		answers, err = status.Ask(question)
	}
	return cmp.Or(err, f.refusal)
}

// follower picks the job of a pool that a target names.
type follower struct {
	target diagnosis.Target
	take   func([]diagnosis.Overview) bool
	// found means that some answers were taken. Only before that is a missing job a refusal.
	found   bool
	refusal error
}

func (f *follower) pass(answers []diagnosis.Overview) (again bool) {
	var missing error
	if f.target.Number > 0 {
		answers, missing = ofOneJob(answers, f.target)
	}
	if !f.found {
		f.refusal = missing
	}
	if missing != nil {
		return false
	}

	f.found = true
	return f.take(answers)
}

func (f *follower) followInJob(ctx context.Context, question diagnosis.Question) error {
	batchJob, err := visit.Find(question.Target)
	if err != nil {
		return err
	}

	question.Target = batchJob.Target
	err = visit.Follow(ctx, batchJob, reexec.Status, question, f.pass)
	if f.found && errors.Is(err, visit.ErrCutOff) && batchJob.HasEnded() {
		return nil
	}
	return cmp.Or(err, f.refusal)
}

// ofOneJob keeps the answers that tell of a pool's job, or of why its pool cannot.
func ofOneJob(answers []diagnosis.Overview, target diagnosis.Target) (kept []diagnosis.Overview, err error) {
	err = job.Errorf("%s is a launch, and not a pool", target.ID).Advise("see it with tutti status %s", target.ID)
	for _, answer := range answers {
		switch {
		case answer.Pool != nil && len(answer.Pool.Jobs) == 0:
			err = status.NoSuchJob(answer.PID, target.Number)
		case answer.Kind == diagnosis.OfPool, answer.Number == target.Number:
			kept = append(kept, answer)
		}
	}

	if len(kept) == 0 {
		return nil, err
	}
	return kept, nil
}

// AnswerVisitor answers for a caller on another machine.
func AnswerVisitor(args []string) error { return visit.Receive(args, status.Ask) }
