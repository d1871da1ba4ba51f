package local

import (
	"fmt"
	"strings"
	"testing"

	. "tutti/test/harness"
	"tutti/test/testenv"
)

// sharedMachine returns root's shell in a folder that, like /tmp, is everyone's.
func sharedMachine(t *testing.T) *Shell {
	t.Parallel()
	NeedRoot(t)
	s := NewShell(t, "TUTTI_OVERSUBSCRIBE=1")
	s.Run("chmod 1777 . $TMPDIR; chmod 755 ..").Succeeds()
	return s
}

func TestGuessedLibrariesMustBeOfTheProgramsCircle(t *testing.T) {
	s := sharedMachine(t)
	// Loading this library leaves a mark. It is no libpmix, so the search then goes on.
	s.Write("mark.c", `int creat(); __attribute__((constructor)) void f(void) { creat("loaded", 0666); }`)
	s.Run("%s -w -shared -o mark.so mark.c", testenv.Tool(t, "gcc")).Succeeds()

	for layout, loaded := range map[string]bool{
		"chmod 1777 top; chown 4242 top/bin top/bin/app; chown -R 4666 top/lib":                false,
		"chmod 777 top; chown -R 4242 top/bin; chown -R 4666 top/lib":                          false,
		"chown -R 4242 top; chmod 777 top/lib":                                                 false,
		"chown -R 4242 top":                                                                    true,
		"chown -R 4500:4500 top; chmod -R g+w top":                                             true,
		"chown -R 4600:5000 top; chmod 2775 top; chown -R 4242 top/bin; chown -R 4601 top/lib": true,
	} {
		for _, c := range [][2]string{{"libpmix.so.2", ""}, {"libhwloc.so.15", "--libpmix none"}} {
			s.Run("rm -rf top loaded; mkdir -p top/{bin,lib}; cp /bin/sh top/bin/app; cp mark.so top/lib/%s; %s",
				c[0], layout).Succeeds()
			r := s.Run(AsTester+"tutti %s -n 1 top/bin/app -c ls", c[1]).Succeeds()
			r.Check(strings.Contains(r.Stdout, "loaded") == loaded, "%s loaded: %v, after %s", c[0], loaded, layout)
		}
	}
}

func TestAStrangersSettingsAreNotRead(t *testing.T) {
	s := sharedMachine(t)
	s.Write("etc/openmpi-mca-params.conf", "btl_tcp_if_include = eth9\n")
	s.Run("mkdir me; cp /bin/sh me/app; chown -R 4242 me etc").Succeeds()
	const show = AsTester + "tutti --no-spawn -n 1 me/app -c 'echo $OMPI_MCA_btl_tcp_if_include'"
	s.Run(show).Succeeds().Prints("\n")
	s.Run("chown -R 4666 etc; " + show).Succeeds().Prints("lo\n")
}

func TestCommandsInTheWorkingDirectory(t *testing.T) {
	s := sharedMachine(t)
	s.Write("ssh", "#!/bin/sh\necho ran >>marks\n")
	s.Run("chown 4666 ssh").Succeeds()
	// Neither command is ssh itself, so nothing is sent to that host.
	const remote = AsTester + "env PATH=%s %s/tutti %s -host elsewhere.invalid /bin/true; ls marks"
	for _, path := range []string{"/nowhere", "/nowhere:."} {
		s.Run(remote, path, BinDir, "").Prints("").Says("^cannot run ssh to reach", "install an ssh client")
	}
	s.Run(remote, "/nowhere", BinDir, "--ssh ./ssh").Prints("marks\n")

	s.Run("cp /bin/echo app; chown 4666 app").Succeeds()
	s.Run(AsTester+"tutti -n 1 app hi").Exits(126).Says(`^cannot run app .*/app" belongs to uid 4666`, `write \./app$`)
	s.Run(AsTester + "tutti -n 1 ./app hi").Succeeds().Prints("hi\n")
	s.Run("mkdir -m 2775 project; mv app project; chgrp -R 5000 project; cd project; " +
		AsTester + "tutti -n 1 app hi").
		Succeeds().Prints("hi\n")
}

func TestNothingIsWrittenThroughAStrangersFile(t *testing.T) {
	s := sharedMachine(t)
	s.Run(AsTester + "sh -c 'mkdir mine; echo precious | tee mine/r.json >mine/thesis; ln -s mine/latest own'").
		Succeeds()
	s.Run(AsStranger + "sh -c 'umask 0; ln -s mine/thesis link; ln -s mine way; " +
		"ln -s mine/thesis out.0; mkfifo pipe; mkdir 1'").Succeeds()

	for _, path := range []string{"link", "way/r.json", "pipe"} {
		s.Run(AsTester+"tutti --report %s -n 1 echo ran", path).Exits(125).Prints("").
			Says("^--report: cannot write "+path+": .* belongs to uid 4666", "choose another name")
	}
	for _, flags := range []string{"-outfile-pattern out.%r", "--output-filename .:nocopy"} {
		s.Run(AsTester+"tutti %s -n 1 echo ran", flags).Exits(125).Mentions("belongs to uid 4666")
	}
	s.Run("cat mine/*; ls 1").Prints("precious\nprecious\n")

	s.Run(AsTester + "tutti --report own -n 1 true; grep -c version mine/latest").Succeeds().Prints("1\n")
	s.Run("mkdir -m 2775 project; touch project/r.json; chown -R 4601:5000 project").Succeeds()
	s.Run(AsTester + "tutti --report project/r.json -n 1 true; grep -c version project/r.json").Succeeds().Prints("1\n")
}

func TestAStrangerCannotStallLibpmix(t *testing.T) {
	for name, libpmix := range map[string]func(*testing.T) string{
		"4.2": func(*testing.T) string { return "libpmix.so.2" },
		"5":   func(t *testing.T) string { return testenv.Conda(t, "openmpi5") + "/lib/libpmix.so.2" },
		"6":   func(t *testing.T) string { return testenv.Conda(t, "pmix6") + "/lib/libpmix.so.2" },
	} {
		t.Run(name, func(t *testing.T) {
			s := sharedMachine(t)
			s.Write("idle", `#!/usr/bin/python3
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
			job := s.Start("exec tutti --libpmix %s -n 2 sh -c '%s'", libpmix(t),
				fmt.Sprintf(rank, OpenMPI5.Program(t)))
			stranger := s.Start("exec %s./idle %s", AsStranger, job.AwaitOutput(`port (\d+)`, 1)[0][1])
			stranger.Wait().Succeeds().Prints("connected\ndropped\n")
			s.Run("touch go")
			job.Wait().Succeeds().Shows("^rank 1 of 2 sum 3$")
		})
	}
}
