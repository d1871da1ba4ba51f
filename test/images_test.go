package test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"tutti/test/testenv"
)

// asUser returns a cluster's shell for an ordinary user, who can read the conda environments wherever they are.
func asUser(t *testing.T, nodes int) *shell {
	s, cache := newCluster(t, nodes), filepath.Dir(testenv.Conda(t, "apptainer"))
	const expose = `for ((top = 2; ; top++)); do closed=$(cut -d/ -f1-$top <<<%[1]s); [ $closed != %[1]s ] || exit 0
		[ -n "$(find $closed -maxdepth 0 -perm -o=x)" ] || break; done
		mkdir /run/cache && mount --bind %[1]s /run/cache && mount -t tmpfs -o mode=755 none $closed &&
		mkdir -p %[1]s && mount --bind /run/cache %[1]s`
	for _, node := range s.cluster.nodes {
		s.on(node).run(expose, cache).succeeds()
	}

	return s.with("USER=tester").asTesterOn("head")
}

func (s *shell) asTesterOn(node string) *shell {
	user := s.on(node)
	become := "setpriv --reuid=4242 --regid=65534 --clear-groups env HOME=" + s.cluster.dir + "/tester"
	user.prefix = slices.Concat(user.prefix, strings.Fields(become))
	return user
}

// withImage adds Apptainer, and a container called image.
func (s *shell) withImage() *shell {
	prefix := testenv.Conda(s.t, "apptainer")
	script, err := filepath.Abs("make-image")
	must(s.t, err)
	text, err := os.ReadFile(script)
	must(s.t, err)
	s.write("make-image", string(text))

	binds := strings.TrimSpace(s.run("./make-image image").succeeds().stdout)
	return s.with("PATH="+s.env.Get("PATH")+":"+prefix+"/bin", "APPTAINER_BIND="+binds+","+filepath.Dir(prefix)+","+binDir)
}

// withOwnImage adds Apptainer, and a container called own that has nothing of the host's: Debian 13's libc, BusyBox,
// a conda library in /opt/mpi, and its builds of some programs in /opt/bin.
func (s *shell) withOwnImage(l library, sources ...string) *shell {
	s.t.Helper()
	root := s.on("head")
	root.run(`cp -a %s own && cd own && mkdir -p etc tmp proc sys dev var/tmp opt/bin opt/mpi/share .singularity.d/env &&
		ln -s usr/bin usr/lib usr/lib64 . && cp /etc/passwd /etc/group etc/ &&
		for name in $(chroot . /bin/busybox --list); do [ -e bin/$name ] || ln -s busybox bin/$name; done`,
		testenv.Unpacked(s.t, "image")).succeeds()
	root.run(`from=%s; copy() { cp -al "$@" 2>/dev/null || cp -af "$@"; }
		copy $from/{lib,etc} own/opt/mpi/ && for part in $from/share/{openmpi,pmix}; do
			[ ! -d $part ] || copy $part own/opt/mpi/share/
		done`, testenv.Conda(s.t, string(l))).succeeds()
	for _, source := range sources {
		root.run("cp %s/%s own/opt/bin/%s", binDir, l.build(s.t, source), source).succeeds()
	}

	// Apptainer passes the user's variables on after a file of this name.
	s.write("own/.singularity.d/env/99-base.sh",
		"export PATH=/opt/bin:/bin LD_LIBRARY_PATH=/opt/mpi/lib OPAL_PREFIX=/opt/mpi PMIX_PREFIX=/opt/mpi\n")
	return s.with("PATH=" + s.env.Get("PATH") + ":" + testenv.Conda(s.t, "apptainer") + "/bin")
}
