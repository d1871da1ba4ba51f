package harness

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"tutti/test/testenv"
)

// AsUser returns a cluster's shell for an ordinary user, who can read the conda environments wherever they are.
func AsUser(t *testing.T, nodes int) *Shell {
	s, cache := NewCluster(t, nodes), filepath.Dir(testenv.Conda(t, "apptainer"))
	const expose = `for ((top = 2; ; top++)); do closed=$(cut -d/ -f1-$top <<<%[1]s); [ $closed != %[1]s ] || exit 0
		[ -n "$(find $closed -maxdepth 0 -perm -o=x)" ] || break; done
		mkdir /run/cache && mount --bind %[1]s /run/cache && mount -t tmpfs -o mode=755 none $closed &&
		mkdir -p %[1]s && mount --bind /run/cache %[1]s`
	for _, node := range s.Cluster.Nodes {
		s.On(node).Run(expose, cache).Succeeds()
	}

	return s.With("USER=tester").AsTesterOn("head")
}

// AsTesterOn returns a shell for the cluster's ordinary user on one node.
func (s *Shell) AsTesterOn(node string) *Shell {
	user := s.On(node)
	become := "setpriv --reuid=4242 --regid=65534 --clear-groups env HOME=" + s.Cluster.Dir + "/tester"
	user.Prefix = slices.Concat(user.Prefix, strings.Fields(become))
	return user
}

// WithImage adds Apptainer, and a container called image.
func (s *Shell) WithImage() *Shell {
	prefix := testenv.Conda(s.T, "apptainer")
	script, err := filepath.Abs("../make-image")
	Must(s.T, err)
	text, err := os.ReadFile(script)
	Must(s.T, err)
	s.Write("make-image", string(text))

	binds := strings.TrimSpace(s.Run("./make-image image").Succeeds().Stdout)
	return s.With("PATH="+s.Env.Get("PATH")+":"+prefix+"/bin", "APPTAINER_BIND="+binds+","+filepath.Dir(prefix)+","+BinDir)
}

// WithOwnImage adds Apptainer, and a container called own that has nothing of the host's: Debian 13's libc, BusyBox,
// a conda library in /opt/mpi, and its builds of some programs in /opt/bin.
func (s *Shell) WithOwnImage(l Library, sources ...string) *Shell {
	s.T.Helper()
	root := s.On("head")
	root.Run(`cp -a %s own && cd own && mkdir -p etc tmp proc sys dev var/tmp opt/bin opt/mpi/share .singularity.d/env &&
		ln -s usr/bin usr/lib usr/lib64 . && cp /etc/passwd /etc/group etc/ &&
		for name in $(chroot . /bin/busybox --list); do [ -e bin/$name ] || ln -s busybox bin/$name; done`,
		testenv.Unpacked(s.T, "image")).Succeeds()
	root.Run(`from=%s; copy() { cp -al "$@" 2>/dev/null || cp -af "$@"; }
		copy $from/{lib,etc} own/opt/mpi/ && for part in $from/share/{openmpi,pmix}; do
			[ ! -d $part ] || copy $part own/opt/mpi/share/
		done`, testenv.Conda(s.T, string(l))).Succeeds()
	for _, source := range sources {
		root.Run("cp %s/%s own/opt/bin/%s", BinDir, l.Build(s.T, source), source).Succeeds()
	}

	// Apptainer passes the user's variables on after a file of this name.
	s.Write("own/.singularity.d/env/99-base.sh",
		"export PATH=/opt/bin:/bin LD_LIBRARY_PATH=/opt/mpi/lib OPAL_PREFIX=/opt/mpi PMIX_PREFIX=/opt/mpi\n")
	return s.With("PATH=" + s.Env.Get("PATH") + ":" + testenv.Conda(s.T, "apptainer") + "/bin")
}
