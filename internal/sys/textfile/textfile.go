// Package textfile reads the files that users write, however they saved them.
package textfile

import (
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"tutti/internal/job/wording"
)

const maxSize = 64 << 20

// Read returns a file as UTF-8 with Unix line ends.
func Read(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", unreadable(path, err)
	}
	defer file.Close()
	return ReadOpen(file, path)
}

func unreadable(name string, err error) error {
	return fmt.Errorf("cannot read %s: %w", wording.Show(name), wording.WithoutPath(err))
}

// ReadOpen is Read for a file that is open, such as stdin. Errors give it the name.
func ReadOpen(file *os.File, name string) (string, error) {
	text, err := decode(file)
	if err != nil {
		return "", unreadable(name, err)
	}
	if len(text) > maxSize {
		return "", fmt.Errorf("%s is larger than the limit of %d MiB", wording.Show(name), maxSize>>20)
	}
	return strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n"), nil
}

// decode stops one byte past the limit, and holds one copy of a file whose size is known.
func decode(file *os.File) (string, error) {
	var text strings.Builder
	info, err := file.Stat()
	if err == nil {
		text.Grow(int(min(info.Size(), maxSize+1)))
	}
	_, err = io.Copy(&text, io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxSize+1))
	return text.String(), err
}
