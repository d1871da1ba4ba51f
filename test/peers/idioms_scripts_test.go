package peers

var wrapperIdioms = map[string]idiom{
	"a GPU for each local rank": {script: `
wrapper gpu <<'E'
export CUDA_VISIBLE_DEVICES=${OMPI_COMM_WORLD_LOCAL_RANK:-$MPI_LOCALRANKID}
exec "$@"
E
CUDA_VISIBLE_DEVICES=0,1 $L -n 2 ./gpu $APP 'echo gpu $CUDA_VISIBLE_DEVICES'`,
		shows: lines("gpu 0", "gpu 1") + twoOuts},

	"a directory for each rank": {script: `
wrapper own <<'E'
mkdir rank$r && cd rank$r && "$@" >log
E
$L -n 2 ./own $APP; cat rank*/log`, shows: twoOuts},

	"steps before and after": {script: `
wrapper steps <<'E'
echo before; "$@"; status=$?; echo after $status; exit $status
E
$L -n 2 ./steps $MPI hello`, shows: lines("after 0", "after 0", "before", "before") + twoHellos},

	"a profiler on rank 0 only": {script: `
wrapper profile <<'E'
[ $r = 0 ] && exec strace -o /dev/null -e trace=none "$@"
exec "$@"
E
$L -n 2 ./profile $MPI hello`, shows: twoHellos},

	"a chain of small tools": {script: `$L -n 2 env A=set nice -n 1 stdbuf -oL timeout 100 $MPI hello`, shows: twoHellos},

	"a wrapper that binds by itself": {script: `
wrapper bind <<'E'
exec taskset -c $((1 - r)) "$@"
E
$L -n 2 ./bind $APP 'grep Cpus_allowed_list /proc/self/status | tr -d "\t"'`,
		shows: lines("Cpus_allowed_list:0", "Cpus_allowed_list:1") + twoOuts},

	"a wrapper that chooses Open MPI's network": {peers: ompi, script: `
wrapper network <<'E'
export OMPI_MCA_btl=self,tcp OMPI_MCA_btl_tcp_if_exclude=lo,docker0
exec "$@"
E
$L -n 2 ./network $MPI hello`, shows: twoHellos},

	"a script with no first line": {peers: hydras, script: `
echo 'echo plain' >bare; chmod +x bare; $L -n 2 ./bare`, shows: lines("plain", "plain")},

	"a comment that names a container": {script: `
wrapper noted <<'E'
# apptainer exec --containall old.sif "$@"; podman run image
echo ${UCX_TLS-all} ${MPIR_CVAR_CH4_CMA_ENABLE-on}
E
$L -n 2 ./noted`, shows: lines("all on", "all on")},

	"a Python driver that keeps descriptors": {script: `
$L -n 2 $PYTHON -c 'import os, sys; sys.exit(os.system(" ".join(sys.argv[1:])))' $MPI hello`, shows: twoHellos},

	"arguments with spaces, quotes and none": {script: `
$L -n 1 printf '[%s]' 'a b' '' '"c"' '$HOME' '*' -n --; echo`, shows: lines(`\[a b\]\[\]\["c"\]\[\$HOME\]\[\*\]\[-n\]\[--\]`)},

	"an exported function": {script: `
work() { echo works on $1; }; export -f work
$L -n 2 bash -c 'work it'`, shows: lines("works on it", "works on it")},

	"limits and the mask": {script: `
ulimit -s 65536; ulimit -c 0; umask 027
$L -n 1 bash -c 'echo $(ulimit -s) $(ulimit -c) $(umask)'`, shows: lines("65536 0 0027")},

	"a master and workers": {script: `
$L -n 1 env A=master $APP : -n 1 env A=worker $APP 'echo $A'`, shows: twoOuts + lines("worker")},
}

var containerIdioms = map[string]idiom{
	"a container as the program": {script: `
A=outside $L -n 2 apptainer exec $IMAGE sh -c 'echo $A ${OMPI_COMM_WORLD_RANK:-$PMI_RANK}'`,
		shows: lines("outside 0", "outside 1")},

	"an MPI in the image": {peers: ompi5 | hydra, script: `
UCX_POSIX_USE_PROC_LINK=n $L -n 2 apptainer exec $IMAGE mpitest hello`, shows: twoHellos},

	"a GPU wrapper before the runtime": {script: `
wrapper gpu <<'E'
export CUDA_VISIBLE_DEVICES=$r OMP_NUM_THREADS=7
apptainer exec $IMAGE sh -c 'echo $CUDA_VISIBLE_DEVICES $OMP_NUM_THREADS'
E
CUDA_VISIBLE_DEVICES=0,1 $L -n 2 ./gpu`, shows: lines("0 7", "1 7")},

	"binds under Singularity's name": {script: `
wrapper binds <<'E'
export SINGULARITY_BIND=$PWD/sub:/data
singularity exec $IMAGE ls /data
E
mkdir temp; TMPDIR=$PWD/temp $L -n 2 ./binds; rm -r temp`, shows: lines("own", "own")},

	"a runtime in a variable, on continued lines": {script: `
wrapper continued <<'E'
RUN=apptainer
APPTAINERENV_A='$B' $RUN exec \
	--compat \
	--env B=$r \
	$IMAGE sh -c 'echo "$A" $B ${OUTER-clean}'
E
$L -n 2 ./continued`, shows: lines(`\$B 0 clean`, `\$B 1 clean`)},

	"private scratch files": {script: `
$L -n 2 apptainer exec --contain --bind $PWD:/work $IMAGE sh -c 'r=${OMPI_COMM_WORLD_RANK:-$PMI_RANK}
	echo $r >/tmp/scratch; touch /work/wrote$r
	until [ -e /work/wrote$((1 - r)) ]; do sleep .02; done; echo $r reads $(cat /tmp/scratch)'`,
		shows: lines("0 reads 0", "1 reads 1")},

	"a checkpoint in a container": {script: `
$L -n 2 apptainer exec --bind $PWD:/work $IMAGE sh -c 'r=${OMPI_COMM_WORLD_RANK:-$PMI_RANK}
	trap "echo $r >/work/saved$r; exit 0" USR1; touch /work/up$r; while :; do sleep .05; done' &
await up0 up1; kill -USR1 $!; wait $!; cat saved?`, shows: lines("0", "1"), peers: ompi | hydra},
}

var backgroundIdioms = map[string]idiom{
	"a monitor that the wrapper ends": {script: `
wrapper monitored <<'E'
while :; do echo alive >monitor$r; sleep .05; done & monitor=$!
await monitor$r; "$@"; kill $monitor; wait; rm monitor$r
E
$L -n 2 ./monitored $MPI hello`, shows: twoHellos},

	"a monitor beside the launcher": {script: `
tail -f /dev/null & monitor=$!
$L -n 2 $MPI hello; kill $monitor && echo the monitor lived`, shows: twoHellos + lines("the monitor lived")},

	"a copy that outlasts its rank": {script: `
wrapper copies <<'E'
(sleep 1; echo copied $r) &
E
$L -n 2 ./copies`, shows: lines("copied 0", "copied 1"), peers: hydras},

	"two launches side by side": {script: `
$L -n 1 $MPI hello >first & $L -n 1 $MPI hello >second; wait $!; cat first second`,
		shows: lines("rank 0 of 1 sum 1", "rank 0 of 1 sum 1")},

	"a server and its client": {script: `
mkfifo channel
$L -n 1 sh -c 'read word <channel; echo served $word' </dev/null &
$L -n 1 sh -c 'echo request >channel'; wait $!`, shows: lines("served request")},

	"nohup": {script: `
nohup $L -n 2 $MPI hello >log 2>/dev/null </dev/null & wait $!; cat log`, shows: twoHellos},
}

var filterIdioms = map[string]idiom{
	"a log for each rank, through tee": {script: `
wrapper logged <<'E'
"$@" | tee log$r
E
$L -n 2 ./logged $MPI hello`, shows: twoHellos},

	"a label through sed": {script: `
wrapper labelled <<'E'
"$@" 2>/dev/null | sed "s/^/$r: /"
E
$L -n 2 ./labelled $APP`, shows: lines("0: out 0", "1: out 1")},

	"compressed output": {script: `
wrapper packed <<'E'
seq 100000 > >(gzip >out$r.gz); wait $!
E
$L -n 2 ./packed; zcat out?.gz | wc -l; rm out?.gz`, shows: lines("200000")},

	"the launcher in a pipeline": {script: `
$L -n 2 $MPI hello | sort | tee log | wc -l`, shows: lines("2")},

	"a failure through a pipeline": {script: `
$L -n 1 sh -c 'exit 3' 2>/dev/null | grep -c never; echo ${PIPESTATUS[0]}`, shows: lines("0", "3")},

	"a result in a variable": {script: `
result=$($L -n 1 printf 42); echo "<$result>"`, shows: lines("<42>")},

	"binary output": {script: `
head -c 300000 /dev/urandom >data; $L -n 1 cat data | cmp - data && echo same; rm data`, shows: lines("same")},
}

var signalIdioms = map[string]idiom{
	"SIGUSR1 asks for a checkpoint": {peers: ompi | hydra, script: `
wrapper saves <<'E'
trap 'echo $r >saved$r; exit 0' USR1; touch up$r; while :; do sleep .05; done
E
$L -n 2 ./saves & await up0 up1; kill -USR1 $!; wait $!; cat saved?`, shows: lines("0", "1")},

	"a script passes its signal on": {peers: ompi | hydra, script: `
wrapper saves <<'E'
trap 'touch saved$r; exit 0' USR1; touch up$r; while :; do sleep .05; done
E
trap 'kill -USR1 $job' USR2; $L -n 2 ./saves & job=$!
await up0 up1; kill -USR2 $$; wait $job; ls saved?`, shows: lines("saved0", "saved1")},

	"SIGTERM lets a rank clean up": {peers: ompi | hydra, script: `
wrapper cleans <<'E'
trap ': >cleaned; exit 0' TERM; touch up; while :; do sleep .05 & wait; done
E
$L -n 1 ./cleans >/dev/null & await up; kill $!; wait; ls cleaned`, shows: lines("cleaned")},

	"a trap at the wrapper's exit": {script: `
wrapper tidy <<'E'
scratch=$(mktemp -d -p .); trap 'rm -r $scratch; echo tidied' EXIT; "$@"
E
$L -n 2 ./tidy $MPI hello`, shows: twoHellos + lines("tidied", "tidied")},

	"a closed pipe within a rank": {script: `
$L -n 1 bash -c 'yes | head -1; echo ${PIPESTATUS[0]}'`, shows: lines("141", "y")},
}

var loopIdioms = map[string]idiom{
	"a scaling study": {script: `
for n in 1 2; do $L -n $n $MPI hello | wc -l; done`, shows: lines("1", "2")},

	"a list of cases": {script: `
printf 'a\nb\nc\n' >cases; while read case; do $L -n 1 echo ran $case </dev/null; done <cases`,
		shows: lines("ran a", "ran b", "ran c")},

	"a list on another descriptor": {script: `
printf 'a\nb\n' >cases; while read case <&3; do $L -n 1 echo ran $case; done 3<cases`, shows: lines("ran a", "ran b")},

	"a retry until it works": {script: `
until $L -n 1 sh -c 'echo try >>tries; [ $(wc -l <tries) = 2 ]' >/dev/null 2>&1; do echo again; done`,
		shows: lines("again")},

	"set -e stops at a failure": {script: `
set -e; $L -n 1 echo first; $L -n 1 sh -c 'exit 7' >/dev/null; echo never`, shows: lines("first")},

	"xargs": {script: `seq 3 | xargs -I{} $L -n 1 echo case {}`, shows: lines("case 1", "case 2", "case 3")},

	"make": {script: `
printf 'all: a b\na b:\n\t@$(L) -n 1 sh -c "echo made $@ >$@"\n' >Makefile; make -s -j2; cat a b`,
		shows: lines("made a", "made b")},
}

var redirectionIdioms = map[string]idiom{
	"an input deck": {script: `
seq 5 >deck; $L -n 1 wc -l <deck`, shows: lines("5")},

	"a here-document": {script: `
$L -n 1 sh -c 'read a; read b; echo $((a * b))' <<E
6
7
E`, shows: lines("42")},

	"input from a pipe": {script: `seq 1000 | $L -n 1 tail -1`, shows: lines("1000")},

	"each stream to its file": {script: `
$L -n 2 $APP >out 2>all; grep ^err all | cat out -; rm all`, shows: lines("err 0", "err 1") + twoOuts},

	"a log that grows": {script: `
echo old >log; $L -n 1 echo new >>log; echo last >>log; paste -s log`, shows: lines(`old\tnew\tlast`)},

	"the script's own output redirected": {script: `
exec 3>&1 >log; echo before; $L -n 1 echo during; echo after; paste -s log >&3`, shows: lines(`before\tduring\tafter`)},

	"a rank that writes to /dev/stderr": {script: `
$L -n 1 sh -c 'echo err 0 >/dev/stderr; echo out 0 >/dev/stdout'`, shows: lines("out 0")},

	"two nodes and a host file": {script: `
case $L in mpirun) hosts='--hostfile slots --map-by node' ;; *) hosts='-f names -ppn 1' ;; esac
$L $hosts -n 2 sh -c 'uname -n >on.$(uname -n)'; cat on.*`, shows: lines("n1", "n2")},
}
