package peers

import (
	"math/rand/v2"
	"regexp"
	"strings"
)

// choice is a part of a command line, with alternatives in braces. A line takes at most one from each topic.
type choice struct {
	peers peer
	text  string
}

// lineTopics follow each launcher's own help. The first has the hosts and the count, and is in every line.
var lineTopics = [][]choice{
	{
		{ompi, "{-n|-np|--np|--n|-c} {1|2}"},
		{hydras, "{-n|-np} {1|2|3}"},
		{ompi, "{-H|-host|--host} {n1:2,n2:2|n2:2,n1:1|n1,n1,n2|n2,n1,n2} {|-n 1|-n 2|-np 3}"},
		{ompi, "{-hostfile|--hostfile|-machinefile|--machinefile|--default-hostfile} " +
			"{slots|names|repeats} {|-n 2|-n 3}"},
		{ompi, "-hostfile slots {-N 1|-N 2|-npernode 1|--npernode 2|-pernode|--pernode|-npersocket 1|-host n2}"},
		{ompi, "{--oversubscribe|-oversubscribe} -hostfile slots -n {3|5|6}"},
		{ompi, "{-nolocal|--nolocal|--nooversubscribe} -host head:1,n1:2 -n 2"},
		{hydras, "{-hosts|-host|-hostlist} {n1,n2|n2,n1|n1,n2,n1} {|-n 1|-n 3|-np 5} {||-ppn 1|-ppn 2}"},
		{hydras, "{-f|-hostfile|-machinefile} {colons|uneven|names|repeats} {|-n 2|-n 3|-n 5} {||-ppn 1}"},
		{hydra, "-hosts {n1:2,n2:1|n2:1,n1:3} {|-n 2|-n 5}"},
		{hydra, "-skip-launch-node -hosts head,n1 -n 2"},
		{intel, "-nolocal -hosts head,n1 -n 2"},
		{intel, "-hosts n1,n2 -n {2|3|4} {-rr|-perhost 1|-grr 1|-perhost 3}"},
	},
	{
		{ompi, "--map-by {slot|node|core|socket|numa|hwthread|l3cache|NODE}{||:OVERSUBSCRIBE|:SPAN}"},
		{ompi, "--map-by {slot:PE=1|slot:PE=2|node:pe=2|ppr:1:node|ppr:2:socket|ppr:1:core|ppr:1:node:PE=2}"},
		{ompi4, "{-map-by node|-map-by socket|-bynode|--byslot|--bycore|--cpus-per-proc 2|--cpus-per-rank 2}"},
		{ompi, "{--rank-by node|--rank-by slot|--use-hwthread-cpus|--cpu-set 1|--cpu-list 0,1}"},
	},
	{
		{ompi4, "-bind-to {none|core|socket}"},
		{ompi, "--bind-to {none|core|socket|numa|hwthread|l2cache|core:overload-allowed|CORE:if-supported}"},
		{ompi4, "{--bind-to-core|-bind-to-socket}"},
		{hydra, "-bind-to {core|socket} -map-by {core|socket|numa|hwthread|machine}"},
		{hydra, "-bind-to {none|rr|machine|core|core:2|hwthread|socket|numa|" +
			"l1cache|l1dcache|l2ucache|l3cache|user:1,0|user:0+1}"},
		{intel, "-genv {I_MPI_PIN=off|I_MPI_PIN_DOMAIN=core|I_MPI_PIN_DOMAIN=1|I_MPI_PIN_DOMAIN=auto|" +
			"I_MPI_PIN_PROCESSOR_LIST=1}"},
	},
	{
		{ompi, "-x {A=1|A=|'A=two  words'|A=b=c|OUTER} {|-x B=2}"},
		{ompi5, "-x 'OUT*'"},
		{ompi, "{--mca|-mca|--gmca} {btl self,tcp|mca_base_env_list 'A=1;OUTER'}"},
		{ompi, "{--tune|-tune} tuning"},
		{hydras, "{-genv|-env} {A 1|A=1|A ''|A 'two  words'|A=b=c|OUTER inner} {|-genv B 2}"},
		{hydras, "{-genvnone|-envnone|-genvlist OUTER|-envlist OUTER,APP|-genvlist APP|-genvall|-envall} {|-genv A 1}"},
	},
	{
		{ompi, "{-wdir|--wdir|-wd|--wd} {sub|$PWD/sub|./sub/..|$PWD/sub/}"},
		{hydras, "-wdir {sub|$PWD/sub|./sub/..|$PWD/sub/}"},
		{intel, "-gwdir $PWD/sub"},
	},
	{
		{ompi, "{--tag-output|-tag-output|--timestamp-output|-q}"},
		{ompi5, "--output {tag|rank|merge-stderr-to-stdout|tag,merge-stderr-to-stdout|TAG|tag:raw|timestamp}"},
		{ompi5, "--merge-stderr-to-stdout"},
		{hydras, "{-l|-prepend-rank|-prepend-pattern '%r: '|-prepend-pattern '%h/%r '}"},
		{hydras, "{-outfile-pattern|-errfile-pattern|-outfile|-errfile} {log|log.%r|log.%h|sub/%h.%r}"},
		{intel, "-prepend-timestamp"},
	},
}

// secondPrograms may follow the first.
var secondPrograms = []choice{
	{ompi, ": -n 1 {|-x B=second|-wdir sub} $APP"},
	{hydras, ": -n 1 {|-env B second|-wdir $PWD/sub|-envnone} $APP"},
}

// drawLine gives the same line for the same seed, launcher and index.
func drawLine(seed uint64, p peer, index int) string {
	random := rand.New(rand.NewPCG(seed, uint64(p)<<32|uint64(index)))
	words := []string{"$L"}
	for i, topic := range lineTopics {
		if i == 0 || random.IntN(5) < 2 {
			words = append(words, drawChoice(random, p, topic))
		}
	}

	words = append(words, "$APP")
	hasCount := regexp.MustCompile(`-(n|np|c) \d`).MatchString(words[1])
	if hasCount && random.IntN(5) == 0 {
		words = append(words, drawChoice(random, p, secondPrograms))
	}
	return strings.Join(words, " ")
}

func drawChoice(random *rand.Rand, p peer, topic []choice) string {
	var texts []string
	for _, c := range topic {
		if c.peers&p != 0 {
			texts = append(texts, c.text)
		}
	}
	if texts == nil {
		return ""
	}

	text := texts[random.IntN(len(texts))]
	return regexp.MustCompile(`\{[^}]*\}`).ReplaceAllStringFunc(text, func(braces string) string {
		alternatives := strings.Split(strings.Trim(braces, "{}"), "|")
		return alternatives[random.IntN(len(alternatives))]
	})
}

// fixedLines are whole scripts, for what does not combine with the topics above.
var fixedLines = []choice{
	{anyPeer, "$L $APP"},
	{anyPeer, "$L -n 1 $APP 'exit 7'"},
	{anyPeer, "$L -n 1 ./absent"},
	{anyPeer, "$L -n 1 -wdir absent $APP"},
	{anyPeer, "$L -n 1 -wdir $PWD/sub ./own"},
	{anyPeer, "$L -n 1 -wdir $PWD/sub ./app"},
	{anyPeer, "$L -n 1 app"},
	{ompi | intel, "$L -n 1 -path $PWD/sub own"},
	{anyPeer, `$L -n 1 -host n1 $APP 'printf "<%s>\n" "$2" "$3" "$4"' 'a  b' '' '*$x'`},
	{anyPeer, `echo in | $L -n 2 -host n1,n2 $APP '[ $rank != 0 ] || cat'`},
	{ompi, `echo in | $L -n 2 --stdin 1 $APP 'echo $rank $(cat)'`},
	{ompi, `echo in | $L -n 2 --stdin none $APP 'echo $rank $(cat)'`},
	{intel, `echo in | $L -n 2 -s all $APP 'echo $rank $(head -1)'`},
	{ompi, "$L --app two --oversubscribe"},
	{hydras, "$L -configfile two"},
	{ompi, "$L -host n1 -n 1 $APP : -host n2:2 -n 2 $APP"},
	{intel, "$L -host n1 -n 1 $APP : -host n2 -n 2 $APP"},
	{ompi, "$L -hostfile slots --rankfile ranks $APP"},
	{ompi, "$L -hostfile slots --rankfile ranks --bind-to none $APP"},
	{ompi5, "$L -hostfile slots --map-by rankfile:file=ranks --bind-to none $APP"},
	{ompi5, "$L --map-by seq -hostfile repeats $APP"},
	{ompi5, "$L --map-by pe-list=1,0:ordered -n 2 $APP"},
	{ompi4, "$L --oversubscribe -n 11 --output-filename logs $APP"},
	{ompi4, "$L -n 1 --output-filename sub/a/b -wdir sub $APP"},
	{ompi4, "$L -n 1 --output-filename logs:NOCOPY $APP"},
	{ompi4, "$L -n 1 --output-filename logs:nojobid $APP"},
	{ompi4, "$L -n 1 --output-filename logs:nojobid,nocopy $APP"},
	{ompi4, "$L -n 1 --output-filename logs:nocopy --merge-stderr-to-stdout $APP"},
	{ompi5, "$L -n 1 --output dir=logs:nocopy $APP"},
	{ompi4, "$L --tune example.conf -n 1 $APP"},
	{ompi4, "mkdir -p ~/.openmpi; echo -x A=filed >~/.openmpi/mca-params.conf; $L -n 1 $APP"},
	{ompi4, "mkdir -p ~/.openmpi; echo -x A=filed >~/.openmpi/mca-params.conf; A=own $L -n 1 $APP"},
	{ompi, "mkdir -p ~/.openmpi; echo mca_base_env_list = A=filed >~/.openmpi/mca-params.conf; A=own $L -n 1 $APP"},
	{ompi, "$L -n 1 -x A=first $APP : -n 1 $APP"},
	{hydras, "$L -hosts n1,n2 -ppn 1 -n 3 $APP : -n 2 $APP"},
	{hydras, "$L -hosts n1,n2,n1 -ppn 2 -n 7 $APP"},
	{hydra, "$L -hosts n1:3 -bind-to core:2 $APP"},
	{hydra, "$L -n 1 -bind-to rr $APP : -n 1 $APP"},
	{hydra, "$L -n 2 -bind-to machine $APP"},
	{hydra, "$L -n 1 -bind-to l1dcache $APP"},
	{ompi5, "$L -n 2 --output rank $APP"},
	{anyPeer, `$L -n 1 $APP '$BIN/tutti -n 1 echo nested 2>&1'`},
	{anyPeer, "$L -n 1 -wdir $PWD/sub/ $APP : -n 1 $APP"},
	{intel, "$L -n 2 -cpu-bind list:1:0 $APP"},
	{intel, "$L -host n1,n2 -cpu-bind list:1:0 $APP"},
	{intel, "$L -machinefile colons -n 2 -ppn 1 $APP"},
	{hydra, "$L -host n1,n2,n1 -n 5 $APP : -n 1 $APP"},
	{ompi4, "$L --oversubscribe -hostfile slots -n 6 --map-by slot:PE=1 $APP"},
	{intel, "$L -hosts n1,n2 -n 1 $APP : -n 2 $APP"},
	{intel, "$L -hostlist n1,n2 -n 1 $APP : -n 2 $APP"},
	{intel, "$L -f names -n 1 $APP : -n 2 $APP"},
	{intel, "$L -hostfile names -n 3 $APP"},
	{ompi4, "$L --oversubscribe -hostfile slots -n 6 --cpus-per-rank 2 $APP"},
	{hydra, "$L -pmi-port -n 2 $APP"},
	{anyPeer, "salloc -Q -w n1,n2 --ntasks-per-node=2 $L $APP"},
	{anyPeer, "salloc -Q -w n1,n2 --ntasks-per-node=2 $L -n 3 $APP"},
	{hydras, "salloc -Q -w n1 -n 1 -c 2 $L -n 2 $APP"},
	{hydras, "salloc -Q -w n1,n2 --ntasks-per-node=1 -c 2 $L -n 4 $APP"},
	{ompi4, "salloc -Q -w n1 -n 1 $L --mca ras ^slurm --mca plm isolated -n 2 $APP"},
}
