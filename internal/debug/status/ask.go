package status

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"tutti/internal/debug/diagnosis"
	"tutti/internal/sys/hostaddr"
	"tutti/internal/sys/proc"
	"tutti/internal/sys/usersock"
)

const maxAnswer = 1 << 30

// Ask returns the answers of this user's pools on this machine, of the launchers, and then of the launches that only
// have ranks here, each oldest first. A pool answers for its launches, which come again only with a list of ranks.
func Ask(question diagnosis.Question) ([]diagnosis.Overview, error) {
	names, err := usersock.Names(launcherPrefix())
	if err != nil {
		return nil, fmt.Errorf("cannot list the running jobs: %w", err)
	}
	relays, err := usersock.Names(relayPrefix())
	if err != nil {
		return nil, fmt.Errorf("cannot list the running jobs: %w", err)
	}

	// The pools go first, since no two readers can have a rank's stacks at once.
	isPools := func(name string) bool {
		kind, _ := readLabel(name)
		return kind == diagnosis.OfPool
	}
	pools := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !isPools(name) })
	answers, poolPIDs := askAll(pools, question)
	for _, answer := range answers {
		if answer.Pool != nil && (!question.Ranks || question.Number > 0) {
			question.Answered = append(question.Answered, answer.PID)
		}
	}

	launches, pids := askAll(slices.DeleteFunc(names, isPools), question)
	for _, pid := range slices.Concat(poolPIDs, pids) {
		answered := relayPrefix() + keyOf(diagnosis.Origin{Host: hostaddr.Hostname(), PID: pid})
		relays = slices.DeleteFunc(relays, func(name string) bool { return strings.HasPrefix(name, answered) })
	}
	relayed, _ := askAll(relays, question)
	for i := range relayed {
		relayed[i].Relayed = true
	}
	return slices.Concat(answers, launches, relayed), nil
}

func askAll(names []string, question diagnosis.Question) (answers []diagnosis.Overview, pids []int) {
	found, pids := make([]*diagnosis.Overview, len(names)), make([]int, len(names))
	var asking sync.WaitGroup
	for i, name := range names {
		asking.Go(func() { found[i], pids[i] = ask(name, question) })
	}
	asking.Wait()

	for _, answer := range found {
		if answer != nil && question.Concerns(answer.Origin) {
			answers = append(answers, *answer)
		}
	}
	return answers, pids
}

// ask also returns the process that listens.
func ask(name string, question diagnosis.Question) (*diagnosis.Overview, int) {
	conn, err := usersock.Dial(name)
	if err != nil {
		return nil, 0 // It has just ended, or is another user's.
	}
	defer func() { _ = conn.Close() }()

	pid := usersock.Peer(conn)
	kind, origin := readLabel(name)
	origin.Host, origin.PID = hostaddr.Hostname(), pid
	if info, _ := proc.Inspect(pid); info.Stopped {
		noun := map[diagnosis.Kind]string{diagnosis.OfLaunch: "job", diagnosis.OfPool: "pool"}[kind]
		suspended := diagnosis.NewOverview(origin, "suspended", fmt.Sprintf("%s %d is suspended\n", noun, pid))
		suspended.Kind = kind
		return suspended, pid
	}

	_ = conn.SetDeadline(time.Now().Add(Patience))
	_ = json.NewEncoder(conn).Encode(question)
	text, err := io.ReadAll(io.LimitReader(conn, maxAnswer))
	if os.IsTimeout(err) {
		silent := Silent(diagnosis.Origin{Host: origin.Host, PID: pid})
		silent.Kind = kind
		return silent, pid
	}

	var answer *diagnosis.Overview
	_ = json.Unmarshal(text, &answer) // a launch that has just ended says nothing
	return answer, pid
}

// Silent stands for a launcher that does not answer.
func Silent(origin diagnosis.Origin) *diagnosis.Overview {
	return diagnosis.NewOverview(origin, "silent", fmt.Sprintf("job %s does not answer (%v)\n", origin.ID(), origin))
}
