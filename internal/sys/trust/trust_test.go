package trust

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"tutti/test/testenv"
)

const (
	me, colleague, service, stranger = 1000, 1001, 500, 666
	project, others                  = 2000, 2001
)

// file is one step of an imagined path.
type file struct {
	path         string
	owner, group uint32
	mode         fs.FileMode
}

func stepsOf(files ...file) []step {
	steps := []step{{path: "/", mode: fs.ModeDir | 0o755}}
	for i, f := range files {
		public := steps[len(steps)-1].mode&allWrite != 0
		steps = append(steps, step{f.path, f.owner, f.group, f.mode, public, i == len(files)-1})
	}
	return steps
}

const (
	dir    = fs.ModeDir | 0o755
	sticky = fs.ModeDir | fs.ModeSticky | 0o777
	team   = fs.ModeDir | fs.ModeSetgid | 0o775
	link   = fs.ModeSymlink | 0o777
)

func TestWhoseGuessedFilesMayBeUsed(t *testing.T) {
	mine := file{"/s/me", me, me, dir}
	for _, c := range []struct {
		name        string
		top, anchor file
		guess       file
		want        bool
	}{
		{"my own", file{"/s", 0, 0, sticky}, mine, file{"/s/lib", me, me, 0o644}, true},
		{"my own under umask 002", file{"/s", 0, 0, dir}, mine, file{"/s/lib", me, me, 0o664}, true},
		{"root's", file{"/s", 0, 0, sticky}, mine, file{"/s/lib", 0, 0, 0o644}, true},
		{"a stranger's in /tmp", file{"/s", 0, 0, sticky}, mine, file{"/s/lib", stranger, 0, 0o644}, false},
		{"a stranger's in /home", file{"/s", 0, 0, dir}, mine, file{"/s/lib", stranger, others, dir}, false},
		{"a stranger's link", file{"/s", 0, 0, sticky}, mine, file{"/s/lib", stranger, others, link}, false},
		{"in an open folder", file{"/s", 0, project, dir | 0o777}, mine, file{"/s/lib", stranger, project, dir}, false},
		{"mine in an open folder", file{"/s", 0, 0, dir | 0o777}, mine, file{"/s/lib", me, me, dir}, true},
		{"mine that all can write", file{"/s", 0, 0, dir}, mine, file{"/s/lib", me, me, 0o666}, false},
		{"mine that others can write", file{"/s", 0, 0, dir}, mine, file{"/s/lib", me, others, 0o664}, false},
		{"a colleague's", file{"/s", service, project, team}, mine, file{"/s/lib", colleague, project, team}, true},
		{"another group's", file{"/s", 0, project, team}, mine, file{"/s/lib", stranger, others, dir}, false},
		{
			"a colleague's where each owns their own", file{"/s", 0, project, team | fs.ModeSticky},
			mine, file{"/s/lib", colleague, project, dir}, false,
		},
		{
			"a service account's", file{"/s", 0, 0, dir},
			file{"/s/bin", service, service, 0o755}, file{"/s/lib", service, service, 0o775}, true,
		},
	} {
		own := Circle{Users: []uint32{0, me}, Groups: []uint32{0, me}}
		err := own.widened(stepsOf(c.top, c.anchor)).judge(stepsOf(c.top, c.guess))
		if (err == nil) != c.want || err != nil && !errors.Is(err, ErrStranger) {
			t.Errorf("%s: got %v", c.name, err)
		}
	}
}

func TestWhatMayBeWrittenThrough(t *testing.T) {
	temp, theirs := file{"/s", 0, 0, sticky}, file{"/s/d", stranger, others, dir | 0o777}
	shared := file{"/s", 0, project, team}
	for name, c := range map[string]struct {
		path []file
		want bool
	}{
		"my link":           {[]file{temp, {"/s/r", me, me, link}}, true},
		"a stranger's link": {[]file{temp, {"/s/r", stranger, others, link}}, false},
		"a stranger's file": {[]file{temp, {"/s/r", stranger, others, 0o666}}, false},
		"a stranger's pipe": {[]file{temp, {"/s/r", stranger, others, fs.ModeNamedPipe | 0o666}}, false},
		"a stranger's link on the way": {
			[]file{temp, {"/s/d", stranger, others, link}, {"/home", me, me, dir}}, false,
		},
		"a folder that was named": {[]file{temp, theirs}, true},
		"its owner's link":        {[]file{temp, theirs, {"/s/d/r", stranger, others, link}}, false},
		"a colleague's file":      {[]file{shared, {"/s/r", colleague, project, 0o664}}, true},
		"a colleague's link on the way": {
			[]file{shared, {"/s/d", colleague, project, link}, {"/x", me, me, dir}}, true,
		},
	} {
		err := judgeDestination(Circle{Users: []uint32{0, me}}, stepsOf(c.path...))
		if (err == nil) != c.want {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func must(t *testing.T, errs ...error) {
	t.Helper()
	err := errors.Join(errs...)
	if err != nil {
		t.Fatal(err)
	}
}

func TestPathsAreFollowedAsTheKernelDoes(t *testing.T) {
	top, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err, os.MkdirAll(top+"/a/b", 0o755), os.Symlink("a/b", top+"/deep"),
		os.Symlink(top+"/deep/new", top+"/dangling"))
	must(t, os.Symlink("loop", top+"/loop"))

	for path, want := range map[string]Destination{
		"/deep/../new": {Path: top + "/a/new"},
		"/dangling":    {Path: top + "/a/b/new"},
		"/./deep/":     {Path: top + "/a/b", Exists: true, Mode: dir},
	} {
		got, err := Resolve(top + path)
		if err != nil || got != want {
			t.Errorf("%s: got %+v, %v", path, got, err)
		}
	}
	for _, path := range []string{"/loop", "/absent/new"} {
		_, err := Resolve(top + path)
		if err == nil {
			t.Errorf("%s can be written", path)
		}
	}
	stdout, err := Resolve("/dev/stdout")
	if err != nil || !stdout.Descriptor {
		t.Errorf("/dev/stdout is %+v, %v", stdout, err)
	}
}

func TestWhatAppearsAfterTheCheckIsNotOpened(t *testing.T) {
	path := t.TempDir() + "/report"
	destination, err := Resolve(path)
	must(t, err, os.Symlink(path+".precious", path))

	_, err = destination.Open(0)
	if !errors.Is(err, fs.ErrExist) {
		t.Errorf("got %v", err)
	}
}

func TestFoldersThatAStrangerMadeFirst(t *testing.T) {
	testenv.Need(t, os.Geteuid() == 0, "root")
	top := t.TempDir()
	must(t, MakeFolders(top+"/out", "1/rank.0/"), MakeFolders(top+"/out", "1/rank.0/"))
	must(t, os.Chown(top+"/out/1", stranger, others))

	err := MakeFolders(top+"/out", "1/rank.1/")
	if !errors.Is(err, ErrStranger) {
		t.Errorf("got %v", err)
	}
	must(t, MakeFolders(top+"/out/1", "rank.1"))
}
