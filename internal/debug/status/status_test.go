package status

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"testing"

	"tutti/internal/debug/diagnosis"
	"tutti/internal/sys/hostaddr"
	"tutti/internal/sys/usersock"
)

var here = diagnosis.Origin{Host: hostaddr.Hostname(), PID: os.Getpid()}

func serveHere(answer Answerer) (stop func()) {
	return Serve(Service{Kind: diagnosis.OfLaunch, Origin: here, Answer: answer})
}

// texts asks about this process only, since the user may have real jobs.
func texts(t *testing.T, question diagnosis.Question) (all []string) {
	question.ID = cmp.Or(question.ID, here.ID())
	answers, err := Ask(question)
	if err != nil {
		t.Error(err)
	}
	for _, answer := range answers {
		all = append(all, answer.Text)
	}
	return all
}

func TestAQuestionForStacksHoldsUpNoOther(t *testing.T) {
	tracing, traced := make(chan struct{}), make(chan struct{})
	defer serveHere(func(_ context.Context, question diagnosis.Question) *diagnosis.Overview {
		if !question.Stacks || question.ID != here.ID() {
			return diagnosis.NewOverview(here, "running", "places")
		}
		close(tracing)
		<-traced
		return diagnosis.NewOverview(here, "running", "stacks")
	})()
	slow := make(chan []string)
	go func() { slow <- texts(t, diagnosis.Question{Stacks: true}) }()

	<-tracing
	if got := texts(t, diagnosis.Question{}); !slices.Equal(got, []string{"places"}) {
		t.Errorf("got %q", got)
	}
	close(traced)
	if got := <-slow; !slices.Equal(got, []string{"stacks"}) {
		t.Errorf("got %q", got)
	}
}

func TestAnAgentIsAskedOnlyIfItsLauncherIsElsewhere(t *testing.T) {
	says := func(origin diagnosis.Origin, text string) Answerer {
		return func(context.Context, diagnosis.Question) *diagnosis.Overview {
			return diagnosis.NewOverview(origin, "running", text)
		}
	}
	far := diagnosis.Origin{Host: "elsewhere", PID: here.PID}
	defer serveHere(says(here, "launcher"))()
	defer Relay(here, says(here, "its agent"))()
	defer Relay(far, says(far, "another's agent"))()

	if got := texts(t, diagnosis.Question{}); !slices.Equal(got, []string{"launcher", "another's agent"}) {
		t.Fatalf("got %q", got)
	}

	answers, _ := Ask(diagnosis.Question{Target: diagnosis.Target{ID: here.ID()}})
	for _, answer := range answers {
		if answer.Relayed != (answer.Host == far.Host) {
			t.Errorf("got %+v", answer)
		}
	}
}

func TestOnlyAQuestionInJSONIsAnswered(t *testing.T) {
	prefix := fmt.Sprintf("@tutti-test-%d-", os.Getpid())
	answerer := func(context.Context, diagnosis.Question) *diagnosis.Overview {
		return &diagnosis.Overview{Text: "here"}
	}
	defer serve(prefix, Service{Answer: answerer})()
	names, _ := usersock.Names(prefix)
	if len(names) != 1 {
		t.Fatalf("got the sockets %q, want one", names)
	}

	conn, err := usersock.Dial(names[0])
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.Close() }()
	_, _ = io.WriteString(conn, "s")
	answer, _ := io.ReadAll(conn)
	if len(answer) > 0 {
		t.Errorf("got %q, want no answer", answer)
	}
}
