package stacks

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// View is how a rank's program sees files. It stays true after that has died, which is when its frames are read.
type View struct {
	// Name is the program's first argument, by which a printed frame names it, and Path is its file.
	Name, Path string
	// Apart means that it has other files than this process, as in a container.
	Apart bool

	// The kernel unmounts all that is below root as soon as nobody holds the namespace.
	root, namespace *os.File
}

// ViewOf returns that of the program that a rank runs, or nil if that has ended. Close must follow.
func ViewOf(rank int) *View {
	pid := program(rank)
	dir := fmt.Sprint("/proc/", pid)
	line, _ := os.ReadFile(dir + "/cmdline")
	v := &View{Apart: isApart(pid)}
	v.Name, _, _ = strings.Cut(string(line), "\x00")
	if v.Apart {
		v.root, _ = os.OpenFile(dir+"/root", unix.O_PATH, 0)
		v.namespace, _ = os.Open(dir + "/ns/mnt")
	}

	// This comes last, and so shows that the process was there for all of the above.
	path, err := os.Readlink(dir + "/exe")
	if err != nil {
		v.Close()
		return nil
	}

	root, _ := os.Readlink(dir + "/root")
	v.Path = strings.TrimPrefix(path, strings.TrimSuffix(root, "/"))
	return v
}

// isApart is false for a process that cannot be inspected.
func isApart(pid int) bool {
	for _, link := range []string{"ns/mnt", "root"} {
		own, _ := os.Readlink("/proc/self/" + link)
		its, err := os.Readlink(fmt.Sprintf("/proc/%d/%s", pid, link))
		if err == nil && its != own {
			return true
		}
	}
	return false
}

// Root gives a frame's field of that name, for a child of this process.
func (v *View) Root() string {
	switch {
	case !v.Apart:
		return ""
	case v.root == nil:
		return NoRoot
	}
	return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), v.root.Fd())
}

// NoRoot is the root of files that are out of reach. Nothing can be opened below it.
const NoRoot = os.DevNull

// Close lets the container's mounts go. It may be repeated.
func (v *View) Close() {
	_ = v.root.Close() // Both take nil.
	_ = v.namespace.Close()
	v.root, v.namespace = nil, nil
}
