package test

import (
	"fmt"
	"strings"
	"testing"

	"tutti/test/testenv"
)

// The people of a shared machine. tester is the user, whom the test cluster knows too.
const (
	asTester   = "setpriv --reuid=4242 --regid=65534 --groups=5000 "
	asStranger = "setpriv --reuid=4666 --regid=4666 --clear-groups "
)

// sharedMachine returns root's shell in a folder that, like /tmp, is everyone's.
func sharedMachine(t *testing.T) *shell {
	t.Parallel()
	needRoot(t)
	s := newShell(t, "TUTTI_OVERSUBSCRIBE=1")
	s.run("chmod 1777 . $TMPDIR; chmod 755 ..").succeeds()
	return s
}

func TestGuessedLibrariesMustBeOfTheProgramsCircle(t *testing.T) {
	s := sharedMachine(t)
	// Loading this library leaves a mark. It is no libpmix, so the search then goes on.
	s.write("mark.c", `int creat(); __attribute__((constructor)) void f(void) { creat("loaded", 0666); }`)
	s.run("%s -w -shared -o mark.so mark.c", testenv.Tool(t, "gcc")).succeeds()

	for layout, loaded := range map[string]bool{
		"chmod 1777 top; chown 4242 top/bin top/bin/app; chown -R 4666 top/lib":                false,
		"chmod 777 top; chown -R 4242 top/bin; chown -R 4666 top/lib":                          false,
		"chown -R 4242 top; chmod 777 top/lib":                                                 false,
		"chown -R 4242 top":                                                                    true,
		"chown -R 4500:4500 top; chmod -R g+w top":                                             true,
		"chown -R 4600:5000 top; chmod 2775 top; chown -R 4242 top/bin; chown -R 4601 top/lib": true,
	} {
		for _, c := range [][2]string{{"libpmix.so.2", ""}, {"libhwloc.so.15", "--libpmix none"}} {
			s.run("rm -rf top loaded; mkdir -p top/{bin,lib}; cp /bin/sh top/bin/app; cp mark.so top/lib/%s; %s",
				c[0], layout).succeeds()
			r := s.run(asTester+"tutti %s -n 1 top/bin/app -c ls", c[1]).succeeds()
			r.check(strings.Contains(r.stdout, "loaded") == loaded, "%s loaded: %v, after %s", c[0], loaded, layout)
		}
	}
}

func TestAStrangersSettingsAreNotRead(t *testing.T) {
	s := sharedMachine(t)
	s.write("etc/openmpi-mca-params.conf", "btl_tcp_if_include = eth9\n")
	s.run("mkdir me; cp /bin/sh me/app; chown -R 4242 me etc").succeeds()
	const show = asTester + "tutti --no-spawn -n 1 me/app -c 'echo $OMPI_MCA_btl_tcp_if_include'"
	s.run(show).succeeds().prints("\n")
	s.run("chown -R 4666 etc; " + show).succeeds().prints("lo\n")
}

func TestCommandsInTheWorkingDirectory(t *testing.T) {
	s := sharedMachine(t)
	s.write("ssh", "#!/bin/sh\necho ran >>marks\n")
	s.run("chown 4666 ssh").succeeds()
	// Neither command is ssh itself, so nothing is sent to that host.
	const remote = asTester + "env PATH=%s %s/tutti %s -host elsewhere.invalid /bin/true; ls marks"
	for _, path := range []string{"/nowhere", "/nowhere:."} {
		s.run(remote, path, binDir, "").prints("").says("^cannot run ssh to reach", "install an ssh client")
	}
	s.run(remote, "/nowhere", binDir, "--ssh ./ssh").prints("marks\n")

	s.run("cp /bin/echo app; chown 4666 app").succeeds()
	s.run(asTester+"tutti -n 1 app hi").exits(126).says(`^cannot run app .*/app" belongs to uid 4666`, `write \./app$`)
	s.run(asTester + "tutti -n 1 ./app hi").succeeds().prints("hi\n")
	s.run("mkdir -m 2775 project; mv app project; chgrp -R 5000 project; cd project; " +
		asTester + "tutti -n 1 app hi").
		succeeds().prints("hi\n")
}

func TestNothingIsWrittenThroughAStrangersFile(t *testing.T) {
	s := sharedMachine(t)
	s.run(asTester + "sh -c 'mkdir mine; echo precious | tee mine/r.json >mine/thesis; ln -s mine/latest own'").
		succeeds()
	s.run(asStranger + "sh -c 'umask 0; ln -s mine/thesis link; ln -s mine way; " +
		"ln -s mine/thesis out.0; mkfifo pipe; mkdir 1'").succeeds()

	for _, path := range []string{"link", "way/r.json", "pipe"} {
		s.run(asTester+"tutti --report %s -n 1 echo ran", path).exits(125).prints("").
			says("^--report: cannot write "+path+": .* belongs to uid 4666", "choose another name")
	}
	for _, flags := range []string{"-outfile-pattern out.%r", "--output-filename .:nocopy"} {
		s.run(asTester+"tutti %s -n 1 echo ran", flags).exits(125).mentions("belongs to uid 4666")
	}
	s.run("cat mine/*; ls 1").prints("precious\nprecious\n")

	s.run(asTester + "tutti --report own -n 1 true; grep -c version mine/latest").succeeds().prints("1\n")
	s.run("mkdir -m 2775 project; touch project/r.json; chown -R 4601:5000 project").succeeds()
	s.run(asTester + "tutti --report project/r.json -n 1 true; grep -c version project/r.json").succeeds().prints("1\n")
}

func TestANodeRunsOnlyATrustedCopy(t *testing.T) {
	forTransports(t, 1, func(_ *testing.T, s *shell, via transport) {
		// /run is each node's own, so n1 can have something else at the launcher's path.
		s.write("impostor", "#!/bin/sh\ntouch "+s.dir+"/ran\n")
		s.run("mkdir /run/sw; cp %s/tutti /run/sw; chown -R 4500 /run/sw", binDir).succeeds()
		script := "exec " + asTester + "env HOME=$TESTCLUSTER_DIR/tester PATH=/run/sw:$PATH" +
			strings.TrimPrefix(via.tutti(1, `-n 1 sh -c 'readlink /proc/$PPID/exe'`), "exec")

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
			s.on("n1").run("real=%s/tutti impostor=$PWD/impostor; cd /run; rm -rf sw real; %s", binDir, c[0]).succeeds()
			s.run(script).succeeds().shows(c[1])
			r := s.run("ls")
			r.check(r.stdout == "impostor\n", "no mark of the impostor after %s", c[0])
		}
	})
}

func TestTheBinaryFindsAPlaceOnOddNodes(t *testing.T) {
	forTransports(t, 4, func(_ *testing.T, s *shell, via transport) {
		s.run("mkdir /run/bin $HOME/.cache; cp %s/tutti /run/bin", binDir).succeeds()
		for node, options := range map[string]string{"n1": "noexec", "n2": "size=1m", "n3": "ro", "n4": "size=50m"} {
			s.on(node).run("mount -t tmpfs -o %s tmpfs $HOME/.cache", options).succeeds()
		}
		s.on("n3").run(asStranger + "mkdir -m 777 /run/tmp/tutti-cache-0").succeeds()

		run := "PATH=/run/bin:$PATH; " + via.tutti(4, `sh -c 'echo $(hostname) $(readlink /proc/$PPID/exe)'`)
		for range 2 {
			s.run(run).succeeds().shows(`^n1 /run/tmp/tutti-cache-0/`).shows(`^n2 /run/tmp/tutti-cache-0/`).
				shows(`^n3 /run/tmp/tutti-cache-0\.\w+/`).shows(`^n4 .*/\.cache/tutti/`)
		}
		s.on("n3").run("find /run/tmp -type f | wc -l").prints("1\n")

		for _, node := range []string{"n1", "n2", "n3"} {
			s.on(node).run("rm -r /run/tmp/tutti-cache-*").succeeds()
		}
		s.on("n2").run("mount -t tmpfs -o noexec tmpfs /run/tmp").succeeds()
		s.run(run).exits(125).says("^cannot start tutti on n2: .*/tutti is full; /run/tmp/\\S+ is mounted noexec",
			"install this tutti")
		for _, node := range []string{"n1", "n2", "n3"} {
			s.on(node).run("rm -rf /run/tmp/tutti-cache-*").succeeds()
		}
	})
}

func TestAStrangerCannotTakeTheTasksSocket(t *testing.T) {
	t.Parallel()
	s := newCluster(t, 1)
	s.write("squat", `#!/usr/bin/python3
import socket, sys
sockets = [socket.socket(socket.AF_UNIX) for _ in range(2)]
for s, suffix in zip(sockets, ["", "-AAAAAAAA"]):
    s.bind("\0tutti-0-1.0" + suffix)
    s.listen()
print("taken", flush=True)
sys.stdin.read()
`)
	squatter := s.on("n1").start("exec " + asStranger + "./squat")
	squatter.awaitOutput("taken", 1)
	s.run("srun -Q -n 2 tutti printenv SLURM_JOB_ID").succeeds().prints("1\n1\n")
	must(t, squatter.stdin.Close())
	squatter.wait()
}

func TestAStrangerCannotStallLibpmix(t *testing.T) {
	for name, libpmix := range map[string]func(*testing.T) string{
		"4.2": func(*testing.T) string { return "libpmix.so.2" },
		"5":   func(t *testing.T) string { return testenv.Conda(t, "openmpi5") + "/lib/libpmix.so.2" },
		"6":   func(t *testing.T) string { return testenv.Conda(t, "pmix6") + "/lib/libpmix.so.2" },
	} {
		t.Run(name, func(t *testing.T) {
			s := sharedMachine(t)
			s.write("idle", `#!/usr/bin/python3
import socket, sys
hosts = ["127.0.0.1"] * 20 + ["::ffff:127.0.0.1"]
held = [socket.create_connection((host, int(sys.argv[1]))) for host in hosts]
held[0].send(b"x")
print("connected", flush=True)
for connection in held:
    try:
        while connection.recv(100): pass
    except ConnectionResetError: pass
print("dropped")
`)
			const rank = `[ $TUTTI_RANK = 1 ] || echo port ${PMIX_SERVER_URI4##*:}
				until [ -e go ]; do sleep .02; done; exec %s hello`
			job := s.start("exec tutti --libpmix %s -n 2 sh -c '%s'", libpmix(t),
				fmt.Sprintf(rank, openMPI5.program(t)))
			stranger := s.start("exec %s./idle %s", asStranger, job.awaitOutput(`port (\d+)`, 1)[0][1])
			stranger.wait().succeeds().prints("connected\ndropped\n")
			s.run("touch go")
			job.wait().succeeds().shows("^rank 1 of 2 sum 3$")
		})
	}
}
