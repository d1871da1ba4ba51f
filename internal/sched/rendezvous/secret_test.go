package rendezvous

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"tutti/internal/job"
)

const sixteen = "0123456789abcdef"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func secretFile(t *testing.T, text string) string {
	path := t.TempDir() + "/secret"
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestASecretReadsTheSameHoweverItWasSaved(t *testing.T) {
	utf16 := "\xff\xfe" + strings.Join(strings.Split(sixteen+"\r\n", ""), "\x00") + "\x00"
	for _, text := range []string{sixteen, sixteen + "\n", sixteen + "\r\n\r\n", "\ufeff" + sixteen + " \n", utf16} {
		got, err := readSecret(job.Rendezvous{SecretFile: secretFile(t, text)})
		if got != sixteen || err != nil {
			t.Errorf("%q: got %q and %v", text, got, err)
		}
	}
}

func TestABadSecretIsRefusedAndNotShown(t *testing.T) {
	open, pipe := secretFile(t, sixteen), t.TempDir()+"/pipe"
	must(t, os.Chmod(open, 0o644))
	must(t, syscall.Mkfifo(pipe, 0o600))

	for path, want := range map[string]string{
		secretFile(t, ""):                "has 0 characters, and needs at least 16",
		secretFile(t, sixteen[:15]+"\n"): "has 15 characters",
		pipe:                             "has 0 characters",
		open:                             "can be read by other users",
		t.TempDir():                      "is not a file",
		"/dev/zero":                      "is not a file",
		t.TempDir() + "/absent":          "no such file",
		"":                               "HOME is not set",
	} {
		_, err := readSecret(job.Rendezvous{SecretFile: path})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), sixteen[:15]) {
			t.Errorf("%s: got %v, want %q", path, err, want)
		}
	}
}

func TestWhoMayHaveAccessToASecret(t *testing.T) {
	const user = 1000
	for a, want := range map[access]string{
		{0o600, user, false}:                    "",
		{0o600 | fs.ModeNamedPipe, user, false}: "",
		{0o440, 0, false}:                       "",
		{0o644, 0, true}:                        "",
		{0o640, user, false}:                    "can be read by other users",
		{0o644, user, true}:                     "can be read by other users",
		{0o644, 0, false}:                       "can be read by other users",
		{0o660, 0, false}:                       "can be changed by other users",
		{0o600, user + 1, true}:                 "belongs to another user",
	} {
		if got := a.flaw(user); got != want {
			t.Errorf("%+v: got %q, want %q", a, got, want)
		}
	}
}

func TestNodesThatShareAHomeMakeOneSecret(t *testing.T) {
	for range 5 {
		home := t.TempDir()
		place := job.Rendezvous{SecretFile: home + "/.config/tutti/secret", SecretAnchor: home}
		secrets := make([]string, 8)
		var nodes sync.WaitGroup
		for i := range secrets {
			nodes.Go(func() {
				var err error
				secrets[i], err = readSecret(place)
				if err != nil {
					t.Error(err)
				}
			})
		}
		nodes.Wait()

		files, err := os.ReadDir(filepath.Dir(place.SecretFile))
		must(t, err)
		if len(slices.Compact(secrets)) != 1 || len(files) != 1 {
			t.Fatalf("got the secrets %q in the files %v, want one of each", secrets, files)
		}
	}
}

func TestTheDefaultSecretIsNotTakenFromAFolderThatAnyoneCanChange(t *testing.T) {
	home := t.TempDir()
	must(t, os.Mkdir(home+"/tutti", 0o700))
	must(t, os.Chmod(home+"/tutti", 0o777))
	_, err := readSecret(job.Rendezvous{SecretFile: home + "/tutti/secret", SecretAnchor: home})
	if err == nil || !strings.Contains(err.Error(), "can be changed by anyone") {
		t.Errorf("got %v, want a refusal", err)
	}
}
