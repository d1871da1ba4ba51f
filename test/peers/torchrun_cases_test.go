package peers

// torchCase is a script that torchrun and tutti must run alike. names lists the flags and variables that it tries.
type torchCase struct {
	names, script string
	// fails means that the job does, and fixed lists the variables that are to be equal, though they usually differ.
	fails bool
	fixed string
}

// torchFiles are those that its cases find beside caseFiles.
var torchFiles = map[string]string{
	"train.py":        showingScript,
	"pkg/__init__.py": "",
	"pkg/train.py":    showingScript,
	"python":          "#!/bin/sh\necho \"own python $*\"\nexec python \"$@\"\n",
	// A job's only failure comes when all of its ranks are ready for it.
	"survives": `#!/bin/sh
trap 'sleep ${1:-0}; echo saved $RANK; exit' TERM USR1
: >ready.$TORCHELASTIC_RESTART_COUNT.$RANK
while :; do sleep 0.1; done
`,
	"awaits": "#!/bin/sh\nfor file; do until [ -e $file ]; do sleep 0.05; done; done\n",
	"gloo.py": `import os, sys, torch, torch.distributed as dist
dist.init_process_group("gloo")
torch.manual_seed(0)
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(4, 1))
model(torch.full((1, 4), dist.get_rank() + 1.0)).sum().backward()
facts = [dist.get_rank(), dist.get_world_size(), torch.get_num_threads(), dist.is_torchelastic_launched()]
sys.stdout.write(f"result {facts} {model.module.weight.grad.tolist()}\n")
dist.barrier()
dist.destroy_process_group()
`,
	"records.py": `from torch.distributed.elastic.multiprocessing.errors import record
@record
def main():
    raise ValueError("bad batch")
main()
`,
}

const showingScript = `import os, subprocess, sys
sys.stdout.write(f"{sys.prefix} {__name__} {os.path.basename(sys.argv[0])} {sys.argv[1:]}\n")
sys.stdout.flush()
subprocess.run(os.environ["APP"], check=True)
`

// glooCase is in every sample.
var glooCase = torchCase{script: "$L --nproc-per-node 2 gloo.py | grep ^result"}

// onTwoNodes runs a function n on each, with the node's number. It waits for node 0, whose status counts.
const onTwoNodes = `; for i in 1 0; do
	ssh n$((i + 1)) "cd $PWD; export PATH=$PATH APP=$APP HOME=$HOME L=$L; $(declare -f n); n $i" &
done; wait $!; status=$?; wait; exit $status`

var torchCases = []torchCase{
	{names: "--nproc-per-node", script: `$L --nproc_per_node=3 train.py --tee 1 : '${local_rank}' '$$' '$other' ''`},
	{script: "$L train.py"},
	{script: "$L --nproc-per-node cpu train.py"},
	{script: "OMP_NUM_THREADS=2 $L --nproc-per-node auto train.py"},
	{script: "$L --nproc-per-node gpu train.py", fails: true},
	{names: "-m --standalone", script: "MASTER_PORT=1 MASTER_ADDR=nowhere $L --stand --nnode 1:1 -m pkg.train a"},
	{names: "--module", script: "PYTHON_EXEC=./python $L --module pkg.train"},
	{names: "--run-path", script: "PYTHON_EXEC=./python $L --run_path --no-python $PWD/train.py a"},
	{names: "--no-python --role", script: "$L --no-python --role trainer --nproc-per-node 2 $APP"},
	{script: "$L --no-python -m $APP", fails: true},
	{script: "PET_NPROC_PER_NODE=2 PET_NO_PYTHON=1 PET_ROLE=a PET_NNODES=1:4 $L --role b --nnodes 1 $APP"},
	{script: "OMPI_MCA_rmaps_base_mapping_policy=ppr:2:node MPIEXEC_TIMEOUT=soon SLURM_PROCID=5 $L train.py"},
	{script: "echo typed | $L --no-python $APP cat"},
	{script: "printf '1\\n2\\n' | while read -r x; do $L --no-python echo $x; done"},
	{names: "--monitor-interval --start-method", script: "$L --monitor-interval 0.5 --start-method fork train.py"},
	{script: "$L --event-log-handler null --logs-specs default train.py"},

	{names: "--master-addr --master-port", fixed: "MASTER_ADDR MASTER_PORT TORCHELASTIC_RUN_ID",
		script: "$L --master_addr localhost --master_port 29611 --nproc_per_node 2 train.py"},
	{names: "--rdzv-endpoint", fixed: "MASTER_ADDR MASTER_PORT", script: "$L --rdzv-endpoint 127.0.0.1:29612 train.py"},
	{names: "--rdzv-backend --rdzv-id --rdzv-conf --local-addr", fixed: "TORCHELASTIC_RUN_ID MASTER_ADDR",
		script: "$L --rdzv-backend c10d --rdzv-endpoint localhost:0 --rdzv-id 7 --rdzv-conf join_timeout=90 " +
			"--local-addr 127.0.0.1 train.py"},
	{names: "--nnodes --node-rank", fixed: "TORCHELASTIC_RUN_ID", script: "n() { $L --nnodes 2 --node-rank $1 " +
		"--master-addr n1 --master-port 29613 --nproc-per-node 2 train.py; }" + onTwoNodes},
	{script: "n() { $L --nnodes 2 --node-rank $1 --master-addr n1 gloo.py | grep ^result || :; }" + onTwoNodes},

	{names: "--log-dir --redirects", script: "$L --nproc-per-node 2 --log-dir logs --redirects 3 train.py"},
	{names: "-r -t", script: "$L --nproc-per-node 3 --log_dir logs -r 0:1,1:2 -t1:1,2:3 --role r train.py"},
	{names: "--tee --local-ranks-filter",
		script: "$L --nproc-per-node 3 --log-dir logs --tee 3 --local-ranks-filter 0,2 train.py"},
	{script: "$L --nproc-per-node 2 --local-ranks-filter 1 train.py"},
	{names: "TORCHELASTIC_LOG_LINE_PREFIX_TEMPLATE",
		script: `TORCHELASTIC_LOG_LINE_PREFIX_TEMPLATE='$role_name ${rank}%r $x|' $L --nproc-per-node 2 --tee 1 train.py`},
	{script: "$L --log-dir logs records.py; grep -c 'ValueError: bad batch' logs/*/attempt_0/0/error.json; rm -r logs"},

	{names: "--max-restarts", script: "$L --max_restarts 2 --log-dir logs -r 1 --no-python $APP " +
		"'[ $TORCHELASTIC_RESTART_COUNT = 1 ]'"},
	{fails: true, script: "$L --nproc-per-node 2 --no-python $APP " +
		"'[ $RANK = 0 ] || exec ./survives 2; ./awaits ready.0.1; exit 3'"},
	{names: "--signals-to-handle", fails: true, script: "$L --signals-to-handle SIGTERM,SIGUSR1 --no-python $APP " +
		"'exec ./survives' & ./awaits ready.0.0; kill -USR1 $!; wait $!"},
	{names: "--shutdown-timeout", fails: true, script: "$L --shutdown-timeout 1 --no-python $APP " +
		"'exec ./survives 20' & ./awaits ready.0.0; kill $!; wait $!"},
	{names: "TORCH_ELASTIC_SHUTDOWN_TIMEOUT", fails: true, script: "TORCH_ELASTIC_SHUTDOWN_TIMEOUT=1 $L --no-python " +
		"$APP 'exec ./survives 20' & ./awaits ready.0.0; kill $!; wait $!"},
	// Both refuse this where there is no GPU. The area hardware tries it on simulated ones.
	{names: "--numa-binding", fails: true, script: "$L --numa-binding node train.py"},
}
