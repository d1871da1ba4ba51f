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

// Ask returns the answers of this user's launchers and pools on this machine, oldest first, and then those of the
// launches that only have ranks here.
func Ask(question diagnosis.Question) ([]diagnosis.Overview, error) {
	names, err := usersock.Names(launcherPrefix())
	if err != nil {
		return nil, fmt.Errorf("cannot list the running jobs: %w", err)
	}
	relays, err := usersock.Names(relayPrefix())
	if err != nil {
		return nil, fmt.Errorf("cannot list the running jobs: %w", err)
	}

	answers, pids := askAll(names, question)
	for _, pid := range pids {
		answered := relayPrefix() + keyOf(diagnosis.Origin{Host: hostaddr.Hostname(), PID: pid})
		relays = slices.DeleteFunc(relays, func(name string) bool { return strings.HasPrefix(name, answered) })
	}
	relayed, _ := askAll(relays, question)
	return append(answers, relayed...), nil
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
	origin := diagnosis.Origin{Host: hostaddr.Hostname(), PID: pid}
	if info, _ := proc.Inspect(pid); info.Stopped {
		return diagnosis.NewOverview(origin, "suspended", fmt.Sprintf("job %d is suspended\n", pid)), pid
	}

	_ = conn.SetDeadline(time.Now().Add(Patience))
	_ = json.NewEncoder(conn).Encode(question)
	text, err := io.ReadAll(io.LimitReader(conn, maxAnswer))
	if os.IsTimeout(err) {
		return Silent(origin), pid
	}

	var answer *diagnosis.Overview
	_ = json.Unmarshal(text, &answer) // a launch that has just ended says nothing
	return answer, pid
}

// Silent stands for a launcher that does not answer.
func Silent(origin diagnosis.Origin) *diagnosis.Overview {
	return diagnosis.NewOverview(origin, "silent", fmt.Sprintf("job %s does not answer (%v)\n", origin.ID(), origin))
}
