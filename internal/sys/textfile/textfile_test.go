package textfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

func TestEveryEditorsFileReadsTheSame(t *testing.T) {
	path := filepath.Join(t.TempDir(), "hosts")
	for name, content := range map[string]string{
		"Unix":     "é\nb\n",
		"Windows":  "\xef\xbb\xbfé\r\nb\r\n",
		"old Mac":  "é\rb\r",
		"UTF-16LE": "\xff\xfe\xe9\x00\r\x00\n\x00b\x00\n\x00",
		"UTF-16BE": "\xfe\xff\x00\xe9\x00\n\x00b\x00\n",
	} {
		err := os.WriteFile(path, []byte(content), 0o600)
		if err != nil {
			t.Fatal(err)
		}

		got, err := Read(path)
		if err != nil || got != "é\nb\n" {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestErrorsNameTheFileOnce(t *testing.T) {
	t.Chdir(t.TempDir())
	for path, want := range map[string]string{
		"a\nb":      `cannot read "a\nb": no such file or directory`,
		".":         "cannot read .: is a directory",
		"/dev/zero": "/dev/zero is larger than the limit of 64 MiB",
	} {
		_, err := Read(path)
		if err == nil || err.Error() != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}

	_, err := Read("absent")
	if !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("%v hides its cause", err)
	}
}
