package spank

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"tutti/internal/job"
)

// ticket is what the tutti beside srun tells all tasks. The plug-in has room for 1023 bytes.
type ticket struct {
	// port is where votes are counted, or 0 for a step of one node.
	port uint16
	// token goes over the network in the clear, with the plug-in's word that a node has no tutti.
	token string
	terms
}

// terms are the part of a ticket that the plug-in does not read.
type terms struct {
	// Passphrase admits a node to the vote.
	Passphrase string
	// Asked means that the user wants tutti, whatever the program links.
	Asked      bool
	Strictness job.Strictness
}

func newTicket(asked bool, strictness job.Strictness) ticket {
	return ticket{token: rand.Text(), terms: terms{Passphrase: rand.Text(), Asked: asked, Strictness: strictness}}
}

func (t ticket) String() string {
	rest, _ := json.Marshal(t.terms) // Strings, numbers and booleans cannot fail.
	return fmt.Sprintf("%d %s %s", t.port, t.token, rest)
}

func parseTicket(text string) (t ticket, err error) {
	var rest string
	_, err = fmt.Fscan(strings.NewReader(text), &t.port, &t.token, &rest)
	if err != nil || json.Unmarshal([]byte(rest), &t.terms) != nil || t.Passphrase == "" {
		return ticket{}, errors.New("its ticket is damaged")
	}
	return t, nil
}
