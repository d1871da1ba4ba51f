package hardware

import (
	"testing"

	. "tutti/test/harness"
)

func TestCraysProfilesAreEachNodesOwn(t *testing.T) {
	t.Parallel()
	s := NewSlingshotCluster(t, 2, "cxi14").With("SLINGSHOT_VNIS=7", "SLINGSHOT_DEVICES=cxi9", "SLINGSHOT_SVC_IDS=9")
	s.Write("rank", `#!/bin/sh
for nic in 0 1; do
	service=$(echo $SLINGSHOT_SVC_IDS | cut -d, -f$((nic + 1)))
	echo "$(hostname) has service $service on cxi$nic, classes 0xa, VNIs $(echo $SLINGSHOT_VNIS | tr , ' ')" >>wanted
done
exec `+CrayStandIn.Build(t, "greeter"))

	got := s.Run("salloc -Q -w n1,n2 tutti --pals ./rank | grep service | sort").Succeeds()
	got.Prints(s.Run("sort wanted").Stdout).
		Shows(`^n1 has service 1\d on cxi0, .* 2\d+ 4\d+$`).Shows(`^n2 has service 2\d `)
}
