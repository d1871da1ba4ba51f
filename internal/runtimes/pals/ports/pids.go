package ports

import (
	"fmt"

	"tutti/internal/sys/hostaddr"
)

// pidCount is how many PIDs a Slingshot NIC has for ranks in one VNI. They are to it what ports are to TCP.
const pidCount = 511

// ClaimPIDs keeps the lowest run of free PIDs in a VNI until this process ends, and returns the first. If there is no
// such run it returns 0, and leaves it to the library to find out whether they are in use.
func ClaimPIDs(vni string, count int) (base int) {
	var run []hostaddr.Claim
	for base+count <= pidCount && len(run) < count {
		pid := base + len(run)
		claim, err := hostaddr.ClaimName(fmt.Sprintf("vni-%s-pid-%d", vni, pid))
		if err == nil {
			run = append(run, claim)
			continue
		}

		for _, claim := range run {
			claim.Release()
		}
		base, run = pid+1, nil
	}

	if len(run) < count {
		return 0
	}
	return base
}
