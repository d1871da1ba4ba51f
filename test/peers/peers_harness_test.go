package peers

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"tutti/internal/job"
	. "tutti/test/harness"
	"tutti/test/testenv"
)

// peer is a set of other launchers.
type peer uint8

const (
	ompi4 peer = 1 << iota
	ompi5
	hydra
	intel
	// torchrun starts no MPI job, and so has cases of its own.
	torchrun

	ompi    = ompi4 | ompi5
	hydras  = hydra | intel
	anyPeer = ompi | hydras
)

var allPeers = []peer{ompi4, ompi5, hydra, intel}

func (p peer) String() string {
	return map[peer]string{
		ompi4: "openmpi4", ompi5: "openmpi5", hydra: "hydra", intel: "intel", torchrun: "torchrun",
	}[p]
}

// command is the name by which scripts call the launcher.
func (p peer) command() string {
	switch {
	case p&ompi != 0:
		return "mpirun"
	case p == torchrun:
		return "torchrun"
	}
	return "mpiexec"
}

// folder holds the launcher and its MPI's tools. Debian's mpirun may be any MPI's, so that one gets a link.
func (p peer) folder(s *Shell) string {
	if p == torchrun {
		return filepath.Dir(testenv.Torch(s.T, "torchrun"))
	}
	if p == ompi4 {
		s.Run("mkdir -p debian; ln -sf %s debian/mpirun", testenv.Tool(s.T, "mpirun.openmpi")).Succeeds()
		return s.Dir + "/debian"
	}
	l := map[peer]Library{ompi5: OpenMPI5, hydra: MPICH5, intel: IntelMPI}[p]
	return testenv.Conda(s.T, string(l)) + "/bin"
}

// recordingApp is the program of every case. It records what it has, writes a line to each stream, and runs its first
// argument as a script.
const recordingApp = `#!/bin/sh
rank=${OMPI_COMM_WORLD_RANK:-${PMI_RANK:-${PMI_ID:-$RANK}}}
{
	echo "$rank"
	/bin/uname -n
	/bin/sed -n 's/^Cpus_allowed_list:\s*//p' /proc/self/status
	pwd -P
	/usr/bin/env -0
} >"$(/bin/mktemp -p %s)"
echo "out $rank"
echo "err $rank" >&2
eval "$1"
`

// caseFiles is what each case finds in its directory, beside the program. remote is an ssh that leaves a mark.
var caseFiles = map[string]string{
	"slots":   "n1 slots=2\nn2 slots=2\n",
	"colons":  "n1:2\nn2:2\n",
	"uneven":  "n2:1\nn1:2\n",
	"names":   "n1\nn2\n",
	"repeats": "n2\nn1\nn2\n",
	"ranks":   "rank 0=n2 slot=1\nrank 1=n1 slot=0\nrank 2=n1 slot=0-1\n",
	"tuning":  "-x A=tuned -x OUTER\n--mca btl self,tcp\n",
	"two":     "-n 1 ./app\n# the second\n-n 2 ./app\n",
	"tools":   "./tool:0\n",
	"tool":    "#!/bin/sh\nB=wrapped exec \"$@\"\n",
	"sub/own": "#!/bin/sh\necho own\n",
	"remote":  "#!/bin/sh\n: >$0.used\ncase $* in *-oLogLevel=QUIET*) : >$0.quiet; esac\nexec ssh \"$@\"\n",
	// Hydra heeds -disable-auto-cleanup only for a rank that has spoken to it.
	"greet": `#!/bin/bash
[[ ! $PMI_FD ]] || { echo cmd=init pmi_version=1 pmi_subversion=1 >&$PMI_FD; read <&$PMI_FD; }
`,
	"policy": "#!/bin/sh\nhead -1 /proc/self/numa_maps | cut -d' ' -f2\n",
	// This turns a launcher's own words, which differ, into whether there were any.
	"speaks": "#!/bin/sh\n\"$@\" 2>&1 | grep -cvE '^(out|err) [0-9]+$' | sed 's/^[1-9].*/spoke/'\n",
}

// comparer runs scripts under one launcher and under tutti linked by that name.
type comparer struct {
	*Shell
	peer peer
	// theirPath finds the launcher, and ourPath finds tutti before it.
	theirPath, ourPath string
}

func newComparer(t *testing.T, p peer) *comparer {
	t.Helper()
	c := comparerIn(NewCluster(t, 2, "TESTCLUSTER_CPUS=2"), p)
	if p == hydra {
		MPICH5.Program(t)
	}
	t.Cleanup(c.removeTheirFiles)
	return c
}

func comparerIn(s *Shell, p peer) *comparer {
	s.T.Helper()
	s.Env = s.Env.Without(job.Names("TUTTI_*"))
	c := &comparer{Shell: s, peer: p}
	c.theirPath = p.folder(s) + ":/usr/bin:/bin"
	c.ourPath = s.Dir + "/linked:" + c.theirPath
	s.Run("mkdir linked; ln -s $(command -v tutti) linked/%s", p.command()).Succeeds()

	s.Write("template/app", fmt.Sprintf(recordingApp, s.Dir+"/records"))
	for name, text := range caseFiles {
		s.Write("template/"+name, text)
	}
	return c
}

// removeTheirFiles leaves tutti's, for the cluster's own check.
func (c *comparer) removeTheirFiles() {
	for _, node := range c.Cluster.Nodes {
		c.On(node).Run("rm -rf /run/tmp/{ompi.,prte,pmix,hydra_,torch}*").Succeeds()
	}
}

// rankRecord is what one rank had.
type rankRecord struct {
	rank, host, cpus, dir string
	env                   map[string]string
}

// observation is all that is compared of one run.
type observation struct {
	ranks []rankRecord
	// files holds the sorted lines of each file that was written.
	files map[string]string
	// stdout is sorted. Of stderr only the ranks' own lines count, and complaints has all of it.
	stdout, stderr, complaints string
	status                     int
}

// observe runs a case. In it $L is the launcher, $APP the program, $BIN the folder of tutti and the MPI
// programs, and $OUTER a variable of the caller's.
func (c *comparer) observe(path, script string) observation {
	c.T.Helper()
	const frame = `rm -rf case records; mkdir records; cp -r template case; cd case
export PATH=%s HOME=$PWD/home APP=$PWD/app L=%s BIN=%s OUTER='outer  value' OMPI_ALLOW_RUN_AS_ROOT{,_CONFIRM}=1
script=$CASE; unset CASE; timeout -k 5 %.0f bash -o pipefail -c "$script"; exit`
	r := c.With("CASE="+script).Run(frame, path, c.peer.command(), BinDir, HangLimit.Seconds()/2)
	ofRanks := regexp.MustCompile(`(?m)^.*err \d+\n`).FindAllString(r.Stderr, -1)
	return observation{
		ranks: c.records(), files: c.writtenFiles(), status: r.Status, complaints: r.Stderr,
		stdout: sortedLines(r.Stdout), stderr: sortedLines(strings.Join(ofRanks, "")),
	}
}

func sortedLines(text string) string { return strings.Join(slices.Sorted(strings.Lines(text)), "") }

func (c *comparer) records() (ranks []rankRecord) {
	paths, _ := filepath.Glob(c.Dir + "/records/*")
	for _, path := range paths {
		text, err := os.ReadFile(path)
		Must(c.T, err)
		fields := strings.SplitN(string(text), "\n", 5)
		if len(fields) < 5 { // the launcher stopped this rank as it began
			continue
		}
		env := job.Env(strings.Split(strings.TrimSuffix(fields[4], "\x00"), "\x00"))
		ranks = append(ranks, rankRecord{fields[0], fields[1], fields[2], fields[3], env.Map()})
	}
	slices.SortFunc(ranks, func(a, b rankRecord) int { return strings.Compare(a.rank, b.rank) })
	return ranks
}

func (c *comparer) writtenFiles() map[string]string {
	files := map[string]string{}
	root := os.DirFS(c.Dir + "/case")
	err := fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || name == "app" || strings.HasPrefix(name, "home/") {
			return err
		}
		text, err := fs.ReadFile(root, name)
		if original, given := caseFiles[name]; !given || string(text) != original {
			files[name] = sortedLines(string(text))
		}
		return err
	})
	Must(c.T, err)
	return files
}

// compare fails the test for each difference that is not deliberate, and returns both runs.
func (c *comparer) compare(script string) (theirs, ours observation) {
	c.T.Helper()
	theirs, ours = c.observe(c.theirPath, script), c.observe(c.ourPath, script)

	if theirs.hung() {
		c.T.Logf("$ %s\n%v hung, so there is nothing to compare with", script, c.peer)
		return theirs, ours
	}

	var report []string
	for _, d := range (bothRuns{c.peer, script, theirs, ours}).unexplained() {
		report = append(report, fmt.Sprintf("%s: got %.300q, want %.300q", d.aspect, d.ours, d.theirs))
	}
	if len(report) > 0 {
		const form = "$ %s\n%s\ntutti's stderr: %.400q\n%v's stderr: %.400q"
		c.T.Errorf(form, script, strings.Join(report, "\n"), ours.complaints, c.peer, theirs.complaints)
	}
	return theirs, ours
}
