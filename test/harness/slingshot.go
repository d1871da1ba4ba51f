package harness

import (
	"fmt"
	"os"
	"testing"

	"tutti/test/testenv"
)

// fitNode gives a node two simulated NICs in sysfs. The stand-in for libcxi supplies the rest.
const fitNode = `set -e; mkdir /run/cxi /run/class; echo %d >/run/cxi/first; cp -a /sys/class/net /run/class
for n in 0 1; do
	card=/run/cxi/0000:4$((n + 1)):00.0; mkdir -p $card/properties /run/class/cxi/cxi$n /run/class/net/hsn$n
	echo up >$card/properties/link; echo 1 >$card/properties/pct_eq; echo $n >$card/local_cpulist
	ln -s $card /run/class/cxi/cxi$n/device; cd /run/class/net/hsn$n; ln -s $card device
	echo up >operstate; echo 200000 >speed; echo 02:00:00:00:00:1$n >address; echo 3 >addr_assign_type
done
mount --bind /run/class /sys/class`

// switchPlugin is a task prolog that does what Slurm's Slingshot plug-in does. As there, a step of one node
// gets nothing unless the site says so, and a batch script never does.
const switchPlugin = `#!/bin/sh
[ "${SLURM_STEP_NUM_NODES:-0}" -gt 1 ] || [ -n "$SLURM_STEP_ID" -a -e /run/cxi/single_node_vni ] || exit 0
vni=$((2000 + 10 * SLURM_JOB_ID + SLURM_STEP_ID)) shared=$((4000 + SLURM_JOB_ID)) ids=
[ ! -e /run/cxi/astray ] || vni=999
for nic in cxi0 cxi1; do
	ids=$ids,$(printf 'restricted_members: 1\nrestricted_vnis: 1\nvnis:\n  vni: %s\n  vni: %s\nmembers:\n  - type: uid\n    id: 0\n' $vni $shared |
		${0%/*}/cxi_service create -d $nic -y /dev/stdin | sed -n 's/Successfully created service: //p')
done
echo export SLINGSHOT_VNIS=$vni,$shared; echo export SLINGSHOT_DEVICES=cxi0,cxi1
[ -e /run/cxi/forgetful ] || echo export SLINGSHOT_SVC_IDS=${ids#,}
`

// NewSlingshotCluster returns a cluster whose PATH has the real cxi_service of a release, `probe`, which runs
// the real cxi provider, and `oncxi`, which runs a command on that provider. All use the stand-in for libcxi.
func NewSlingshotCluster(t *testing.T, nodes int, release string) *Shell {
	gcc, fabric, tools := testenv.Tool(t, "gcc"), testenv.Conda(t, "mvapich"), NewShell(t)
	standIn := BinDir + "/" + Compile(t, gcc, "fakecxi", "fakecxi.so", "-shared", "-fPIC")
	probe := Compile(t, gcc, "cxiprobe", "cxiprobe", "-I"+fabric+"/include", "-L"+fabric+"/lib", "-Wl,-rpath,"+fabric+"/lib", "-lfabric")
	tools.Write("cxi_service", fmt.Sprintf("#!/bin/sh\nLD_PRELOAD=%s exec %s/bin/cxi_service \"$@\"\n", standIn, testenv.Conda(t, release)))
	tools.Write("oncxi", fmt.Sprintf("#!/bin/sh\nCXIP_SKIP_AMA_CHECK=1 LD_PRELOAD='%s %s/lib/libfabric.so.1' exec \"$@\"\n", standIn, fabric))
	tools.Write("probe", "#!/bin/sh\noncxi "+probe+"; sleep .3\n") // Open MPI's launcher hangs on ranks that end at once
	tools.Write("prolog", switchPlugin)
	Must(t, os.Chmod(tools.Dir, 0o755))
	Must(t, os.Chmod(tools.Dir+"/..", 0o755))
	s := NewCluster(t, nodes, "TESTCLUSTER_CONF=TaskProlog="+tools.Dir+"/prolog")
	s = s.With("PATH="+tools.Dir+":"+s.Env.Get("PATH"), "TOOLS="+tools.Dir, "OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1")
	for i := range nodes {
		s.On(fmt.Sprint("n", i+1)).Run(fitNode, 10*(i+1)).Succeeds()
	}
	return s
}
