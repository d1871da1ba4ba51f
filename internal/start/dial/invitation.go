package dial

import (
	"errors"
	"strings"
	"time"

	"tutti/internal/start/mtls"
)

// invitation is all that an agent needs to call its parent. It goes on a command line, and so holds no secret.
type invitation struct {
	card mtls.Card
	// limit is how long the agent tries to connect.
	limit time.Duration
	// parent is the name of the parent's machine, and addresses are where it listens.
	parent    string
	addresses []string
}

// String puts the name last, since only that may hold a space.
func (i invitation) String() string {
	addresses := strings.Join(i.addresses, "/") // No interface has that in its name.
	return strings.Join([]string{string(i.card.Owner), i.card.Ticket, i.limit.String(), addresses, i.parent}, " ")
}

func parseInvitation(text string) (invitation, error) {
	const count = 5
	fields := strings.SplitN(text, " ", count)
	if len(fields) < count {
		return invitation{}, errors.New("the parent's address is incomplete")
	}

	limit, err := time.ParseDuration(fields[2])
	return invitation{
		card:      mtls.Card{Owner: mtls.Fingerprint(fields[0]), Ticket: fields[1]},
		limit:     limit,
		addresses: strings.Split(fields[3], "/"),
		parent:    fields[4],
	}, err
}
