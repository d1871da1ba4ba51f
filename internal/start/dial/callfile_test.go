package dial

import (
	"os"
	"reflect"
	"syscall"
	"testing"
	"time"
)

func TestAnInvitationCanBeTakenOnce(t *testing.T) {
	want := invitation{Secret: "00", Parent: "n0", Addresses: []string{"lo=127.0.0.1:9"}, Limit: time.Minute}
	path, err := want.write(t.TempDir())
	must(t, err)

	got, err := takeInvitation(path)
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
	_, err = takeInvitation(path)
	if !os.IsNotExist(err) {
		t.Errorf("the second time, got %v; want no such file", err)
	}
}

func TestAnInvitationThatIsNotPrivateIsRefused(t *testing.T) {
	for name, spoil := range map[string]func(path string) error{
		"readable by the group": func(path string) error { return os.Chmod(path, 0o640) },
		"writable by all":       func(path string) error { return os.Chmod(path, 0o602) },
		"a link": func(path string) error {
			must(t, os.Rename(path, path+".real"))
			return os.Symlink(path+".real", path)
		},
		"a pipe": func(path string) error {
			must(t, os.Remove(path))
			return syscall.Mkfifo(path, 0o600)
		},
	} {
		path, err := invitation{Secret: "00"}.write(t.TempDir())
		must(t, err)
		must(t, spoil(path))

		got, err := takeInvitation(path)
		if err == nil {
			t.Errorf("%s: got %+v, want a refusal", name, got)
		}
	}
}
