package agent

import (
	"fmt"
	"os"
	"time"

	"tutti/internal/sys/usersock"
)

// succeed makes this the only agent of a series of attempts on its node. An earlier one may have been cut off with its
// parent, and not know it yet. That is told to end, and waited for. evicted is called when a later one comes.
//
// The name is held until release or the process's end. It blocks, and gives up on a name that another user holds.
func succeed(series string, node int, evicted func()) (release func()) {
	name := fmt.Sprintf("@tutti-series-%d-%s-%d", os.Geteuid(), series, node)
	return usersock.Lock(name, time.Time{}, evicted)
}
