package nodes

import (
	"strings"
	"testing"

	. "tutti/test/harness"
)

func TestANodeRunsOnlyATrustedCopy(t *testing.T) {
	ForTransports(t, 1, func(_ *testing.T, s *Shell, via Transport) {
		// /run is each node's own, so n1 can have something else at the launcher's path.
		s.Write("impostor", "#!/bin/sh\ntouch "+s.Dir+"/ran\n")
		s.Run("mkdir /run/sw; cp %s/tutti /run/sw; chown -R 4500 /run/sw", BinDir).Succeeds()
		script := "exec " + AsTester + "env HOME=$TESTCLUSTER_DIR/tester PATH=/run/sw:$PATH" +
			strings.TrimPrefix(via.Tutti(1, `-n 1 sh -c 'readlink /proc/$PPID/exe'`), "exec")

		const cached = `/\.cache/tutti/\w{64}$`
		for _, c := range [][2]string{
			{"mkdir sw; cp $real sw; chown -R 4500 sw", "^/run/sw/tutti$"},
			{"mkdir real; cp $real real; ln -s real sw", "^/run/real/tutti$"},
			{"mkdir -m 1777 sw; cp $impostor sw/tutti; chown 4666 sw/tutti", cached},
			{"mkdir sw; cp $impostor sw/tutti; chown 4666 sw", cached},
			{"mkdir -m 777 sw; cp $impostor sw/tutti", cached},
			{"mkdir sw; cp $impostor sw/tutti; chgrp 4666 sw; chmod g+w sw", cached},
			{"mkdir real; cp $impostor real/tutti; ln -s real sw; chown -h 4666 sw", cached},
			{"mkdir real; cp $impostor real/tutti; ln -s real sw; chown 4666 real", cached},
		} {
			s.On("n1").Run("real=%s/tutti impostor=$PWD/impostor; cd /run; rm -rf sw real; %s", BinDir, c[0]).Succeeds()
			s.Run(script).Succeeds().Shows(c[1])
			r := s.Run("ls")
			r.Check(r.Stdout == "impostor\n", "no mark of the impostor after %s", c[0])
		}
	})
}

func TestTheBinaryFindsAPlaceOnOddNodes(t *testing.T) {
	ForTransports(t, 4, func(_ *testing.T, s *Shell, via Transport) {
		s.Run("mkdir /run/bin $HOME/.cache; cp %s/tutti /run/bin", BinDir).Succeeds()
		for node, options := range map[string]string{"n1": "noexec", "n2": "size=1m", "n3": "ro", "n4": "size=50m"} {
			s.On(node).Run("mount -t tmpfs -o %s tmpfs $HOME/.cache", options).Succeeds()
		}
		s.On("n3").Run(AsStranger + "mkdir -m 777 /run/tmp/tutti-cache-0").Succeeds()

		run := "PATH=/run/bin:$PATH; " + via.Tutti(4, `sh -c 'echo $(hostname) $(readlink /proc/$PPID/exe)'`)
		for range 2 {
			s.Run(run).Succeeds().Shows(`^n1 /run/tmp/tutti-cache-0/`).Shows(`^n2 /run/tmp/tutti-cache-0/`).
				Shows(`^n3 /run/tmp/tutti-cache-0\.\w+/`).Shows(`^n4 .*/\.cache/tutti/`)
		}
		s.On("n3").Run("find /run/tmp -type f | wc -l").Prints("1\n")

		for _, node := range []string{"n1", "n2", "n3"} {
			s.On(node).Run("rm -r /run/tmp/tutti-cache-*").Succeeds()
		}
		s.On("n2").Run("mount -t tmpfs -o noexec tmpfs /run/tmp").Succeeds()
		s.Run(run).Exits(125).Says("^cannot start tutti on n2: .*/tutti is full; /run/tmp/\\S+ is mounted noexec",
			"install this tutti")
		for _, node := range []string{"n1", "n2", "n3"} {
			s.On(node).Run("rm -rf /run/tmp/tutti-cache-*").Succeeds()
		}
	})
}

func TestAStrangerCannotTakeTheTasksSocket(t *testing.T) {
	t.Parallel()
	s := NewCluster(t, 1)
	s.Write("squat", `#!/usr/bin/python3
import socket, sys
sockets = [socket.socket(socket.AF_UNIX) for _ in range(2)]
for s, suffix in zip(sockets, ["", "-AAAAAAAA"]):
    s.bind("\0tutti-0-1.0" + suffix)
    s.listen()
print("taken", flush=True)
sys.stdin.read()
`)
	squatter := s.On("n1").Start("exec " + AsStranger + "./squat")
	squatter.AwaitOutput("taken", 1)
	s.Run("srun -Q -n 2 tutti printenv SLURM_JOB_ID").Succeeds().Prints("1\n1\n")
	Must(t, squatter.Stdin.Close())
	squatter.Wait()
}
