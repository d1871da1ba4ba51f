package recovery

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"strings"
	"testing"

	. "tutti/test/harness"
	"tutti/test/testenv"
)

var trainings = flag.Int("trainings", 1, "how many trainings are killed and hung at seeded moments")

// forgetful runs the example with a restore that leaves out the optimizer's momentum.
const forgetful = `import runpy, torch
torch.optim.SGD.load_state_dict = lambda *_: None
runpy.run_path("train.py", run_name="__main__")
`

// debianHosts has a node resolve its own name to 127.0.1.1.
const debianHosts = `sed "s/.* $(hostname)$/127.0.1.1 $(hostname)/" /etc/hosts >/run/hosts && mount --bind /run/hosts /etc/hosts`

func TestATrainingThatIsKilledAndHungEndsWithTheSameWeights(t *testing.T) {
	t.Parallel()
	root := NewCluster(t, 2)
	for _, node := range []string{"n1", "n2"} {
		root.On(node).Run(debianHosts + " && getent ahostsv4 " + node).Succeeds().Shows(`\A127.0.1.1 `)
	}

	s := root.ForTester()
	for name, path := range map[string]string{"train.py": "../../examples/train.py", "disturb.py": "../programs/disturb.py"} {
		source, err := os.ReadFile(path)
		Must(t, err)
		s.Write(name, string(source))
	}
	s.Write("forgetful.py", forgetful)

	const launch = "TORCHINDUCTOR_CACHE_DIR=$PWD/cache tutti --framework torch -host n1,n2 %s %s %s --steps 100"
	python := testenv.Torch(t, "python")
	want := weightsOf(s.Run(launch, "", python, "train.py --every 60"))

	control := s.Run(launch, "", python, "forgetful.py --every 60").Shows("begins after step 60$")
	control.Check(weightsOf(control) != want, "other weights than %s after a wrong restart", want)

	for run := range *trainings {
		faults := drawFaults(rand.New(rand.NewPCG(*Seed, uint64(run))))
		t.Log(faults)
		s.Run("rm -f checkpoint.pt kill-* hang-* hung-*").Succeeds()

		const restarts = "--max-restarts 20 --idle-timeout 2 --watch alive"
		r := s.Run(launch, restarts, python, "disturb.py "+faults+" train.py --every 2").
			Mentions(`^tutti: rank \d on n\d was killed by SIGKILL .*; restart`).
			Mentions(`(?s)^stacks:.*^tutti: the job wrote nothing for 2s \S+; restart`).
			Shows("begins after step [1-9]")
		r.Check(weightsOf(r) == want, "the weights %s", want)
		r.Check(!strings.Contains(r.Stderr, "MPI"), "no word of MPI")
		s.Run("ls " + strings.ReplaceAll(faults, ",", " ")).Succeeds()
	}
}

// drawFaults puts the first after some checkpoint, and the second anywhere from the script's start. A step is about 12
// lines, so both come before the last.
func drawFaults(random *rand.Rand) string {
	kinds := Pick(random, []string{"kill", "hang"}, []string{"hang", "kill"})
	first := fmt.Sprintf("%s-%d-%d", kinds[0], random.IntN(2), 150+random.IntN(250))
	return fmt.Sprintf("%s,%s-%d-%d", first, kinds[1], random.IntN(2), 1+random.IntN(400))
}

func weightsOf(r Result) string {
	r.T.Helper()
	found := regexp.MustCompile(`(?m)^weights (\w+)$`).FindAllStringSubmatch(r.Stdout, -1)
	r.Exits(0).Check(len(found) > 0, "the weights")
	if len(found) == 0 {
		r.T.FailNow()
	}
	return found[len(found)-1][1]
}
