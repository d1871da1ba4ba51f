package flux

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	. "tutti/test/harness"
)

// withServices gives each node's broker Slingshot credentials, in which the service is the node's index.
const withServices = " --env=SLINGSHOT_VNIS=1024 --env=SLINGSHOT_DEVICES=cxi0 --env=SLINGSHOT_SVC_IDS={{node.id}}"

func TestLaunches(t *testing.T) {
	t.Parallel()
	s := NewFlux(t, 3).With(QuickInit...)
	for name, test := range map[string]func(*Shell){
		"own cores and GPUs": eachRankHasWhatItsNodeWasGiven,
		"MPI":                mpiRunsBesideAJobThatHoldsAllCores,
		"as over ssh":        whatTravelledOverSSHStillDoes,
		"secret":             theSecretIsOnlyOnStdin,
		"binary":             theBinaryIsSent,
		"pool":               aPoolSharesTheNodes,
		"restart":            aRestartLeavesALostNode,
	} {
		t.Run(name, func(t *testing.T) { test(s.In(t)) })
	}
}

// inAlloc runs a script of bash under flux alloc.
func inAlloc(s *Shell, options, script string, args ...any) Result {
	s.T.Helper()
	s.Write("script", "#!/bin/bash\n"+Fill(script, args)+"\n")
	return s.Run("flux alloc %s ./script", options)
}

func eachRankHasWhatItsNodeWasGiven(s *Shell) {
	other := FluxBatch(s, "-N 1 -n 1 -g 1", "exec sleep 600")
	s.Run("flux job wait-event %s start", other.ID).Succeeds()
	defer other.Finish()
	defer other.Cancel()

	s.Write("show", "#!/bin/sh\necho $(hostname) gpus $CUDA_VISIBLE_DEVICES service $SLINGSHOT_SVC_IDS $(taskset -pc $$)\n")
	const options = "-N 3 -n 3 -g 1" + withServices
	got := inAlloc(s, options, `flux exec ./show >brokers; tutti ./show
		CUDA_VISIBLE_DEVICES=-1 tutti sh -c 'echo hidden $CUDA_VISIBLE_DEVICES'`).Succeeds()

	brokers := s.Run("cat brokers").Stdout
	cpusOf := func(host string) string {
		return regexp.MustCompile(`(?m)^` + host + ` .*: (\S+)$`).FindStringSubmatch(brokers)[1]
	}
	got.Check(cpusOf("n1") != cpusOf("n2"), "the other job to hold the first core of n1, but got %s", brokers)
	for i, gpu := range []int{1, 0, 0} {
		host := fmt.Sprint("n", i+1)
		got.Shows(fmt.Sprintf("^%s gpus %d service %d .*: %s$", host, gpu, i, cpusOf(host)))
	}
	got.Check(strings.Count(got.Stdout, "hidden -1\n") == 3, "a list that hides all GPUs to hold on each node")
}

func mpiRunsBesideAJobThatHoldsAllCores(s *Shell) {
	const script = `flux job wait-event $(flux submit -N 2 -n 4 sleep 600) start >/dev/null
		tutti %s hello; tutti %s split
		tutti -host n1 -n 1 %[3]s spawn %[3]s 1 child host n2`
	got := inAlloc(s, "-N 2 -n 4", script, MPICH5.Program(s.T), OpenMPI4.Program(s.T), OpenMPI5.Build(s.T, "dynamic"))

	got.Exits(0).Shows("^child 0 of 1 app 0 on n2 ")
	for rank, hello := range Hellos(4) {
		got.Shows("^" + hello + "$").Shows(fmt.Sprintf("^rank %d node 2 package 2 numa 2 ", rank))
	}
}

func whatTravelledOverSSHStillDoes(s *Shell) {
	const script = `ulimit -S -s 4000; ulimit -S -n 200; umask 027; mkdir -p $HOME/sub; cd $HOME/sub
		export WORD=$'\xff a'
		echo piped | tutti --fan-out 1 sh -c 'echo $(hostname) $(ulimit -s) $(ulimit -n) $(umask) ${PWD##*/} $(cat) \
			$(printf %s "$WORD" | od -An -tx1) $(flux getattr rank)'
		tutti --launcher flux -host n2 hostname
		tutti --launcher ssh hostname 2>&1 | grep -o 'n[23].*Connection refused' | sed 's/.*: //;q'
		tutti --ssh false hostname 2>/dev/null; echo status $?`
	inAlloc(s, "-N 3 -n 3", script).Exits(0).PrintsLines(
		"n1 4000 200 0027 sub piped ff 20 61 0", "n2 4000 200 0027 sub ff 20 61 1", "n3 4000 200 0027 sub ff 20 61 2",
		"n2", "Connection refused", "status 125",
	)
	s.Run("env -u FLUX_URI tutti --launcher flux true").Exits(125).Says("needs an instance of Flux", "flux batch")
}

// spy stands before flux on PATH, and keeps what flux exec reads.
const spy = `#!/bin/bash
PATH=${PATH#*:}
[ $1 = exec ] && exec flux "$@" < <(tee told)
exec flux "$@"
`

func theSecretIsOnlyOnStdin(s *Shell) {
	s.Write("spy/flux", spy)
	const planted = "PLANTED-IN-THE-JOB"
	j := FluxBatch(s, "-N 2 -n 4 --env=CONTROL="+planted, "PATH="+s.Dir+"/spy:$PATH tutti "+CountingProgram(s.T)+"; echo $? >status")
	j.AwaitNote("ready")
	Await(s.T, "the secret", func() bool { return strings.Contains(j.Read("told"), " secret ") })
	words := strings.Fields(j.Read("told"))
	secret := words[len(words)-1]

	seen := s.Run("flux job info --original %[1]s jobspec; flux job info %[1]s eventlog; flux job info %[1]s guest.input", j.ID).Stdout
	var processes strings.Builder
	for _, pattern := range []string{"/proc/[0-9]*/cmdline", "/proc/[0-9]*/environ"} {
		paths, _ := filepath.Glob(pattern)
		for _, path := range paths {
			text, _ := os.ReadFile(path)
			processes.Write(text)
		}
	}
	for place, text := range map[string]string{"the job's record": seen, "the processes": processes.String()} {
		if strings.Contains(text, secret) || !strings.Contains(text, planted) {
			s.T.Errorf("in %s, want to find the planted word and not the secret", place)
		}
	}
	j.Release()
	j.Finish().Succeeds()
}

func theBinaryIsSent(s *Shell) {
	const script = `cp $(command -v tutti) $TMPDIR/own; $TMPDIR/own hostname; rm $TMPDIR/own; ls ~/.cache/tutti | wc -l`
	inAlloc(s, "-N 3 -n 3", script).Succeeds().PrintsLines("n1", "n2", "n3", "1")
}

func aPoolSharesTheNodes(s *Shell) {
	const script = `WORD=pools tutti pool sh -c 'WORD=jobs tutti -n 2 sh -c "echo \$(hostname) \$WORD \$SLINGSHOT_SVC_IDS"'`
	inAlloc(s, "-N 2 -n 2"+withServices, script).Succeeds().PrintsLines("n1 jobs 0", "n2 jobs 1")
}

func aRestartLeavesALostNode(s *Shell) {
	// The rank's parent is its agent.
	s.Write("rank", `#!/bin/sh
		[ $(hostname) = n2 ] && kill -KILL $PPID
		[ $(hostname) = n3 ] && : >moved
		while [ ! -e moved ]; do sleep 0.02; done; hostname`)
	inAlloc(s, "-N 3 -n 3", "tutti -n 2 --max-restarts 1 ./rank").Exits(0).PrintsLines("n1", "n3").
		Mentions("lost n2: tutti's agent was killed by SIGKILL")
}
