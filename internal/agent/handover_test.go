package agent

import (
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"sync"
	"testing"
)

func TestAnAgentHoldsItsNameEvenIfTheLastOneLeavesMeanwhile(t *testing.T) {
	series := rand.Text()
	address := &net.UnixAddr{Name: fmt.Sprintf("@tutti-series-%d-%s-0", os.Geteuid(), series)}
	for round := range 5000 {
		var leaving sync.WaitGroup
		leaving.Go(succeed(series, 0, func() {}))
		release := succeed(series, 0, func() {})
		leaving.Wait()

		free, err := net.ListenUnix("unix", address)
		if err == nil {
			_ = free.Close()
			t.Fatalf("round %d: the name is free, want it held by the second agent", round)
		}
		release()
	}
}
