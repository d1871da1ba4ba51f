package vnid

import (
	"cmp"
	"fmt"
	"strings"
)

// smallestPool is the fewest trigger list entries that the driver reserves. A service with none has no pool, and
// drivers 12.0.0 to 14.0.0 then give the NIC a pool id of -1 for each of libfabric's counters.
const smallestPool = 8

// serviceForm describes a service for one user and one VNI. Its keys repeat, so no YAML library can write it.
const serviceForm = `resource_limits: 1
restricted_members: 1
restricted_vnis: 1
restricted_tcs: 1
limits:
%svnis:
  vni: %d
members:
  - type: uid
    id: %d
    tc: LOW_LATENCY
    tc: BEST_EFFORT
`

// serviceFile reserves only some trigger list entries. Of all else the service may use the NIC's totals, above which
// the driver refuses a limit.
func serviceFile(g grant, totals map[string]int, triggerEntries int) string {
	const limit = "  - name: %s\n    max: %d\n    res: %d\n"
	// The usual totals stand in for any that cxi_service does not list.
	shared := []struct {
		name  string
		usual int
	}{{"ACs", 1022}, {"CTs", 2047}, {"EQs", 2047}, {"LEs", 16384}, {"PTEs", 2048}, {"TGQs", 512}, {"TXQs", 1024}}

	var limits strings.Builder
	for _, resource := range shared {
		fmt.Fprintf(&limits, limit, resource.name, cmp.Or(totals[resource.name], resource.usual), 0)
	}
	fmt.Fprintf(&limits, limit, "TLEs", triggerEntries, triggerEntries)
	return fmt.Sprintf(serviceForm, limits.String(), g.vni, g.uid)
}
