package cli

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"tutti/internal/job/wording"
)

func TestSizes(t *testing.T) {
	for text, want := range map[string]int64{
		"512M": 512 << 20, "2g": 2 << 30, "1.5GiB": 3 << 29, "1.5 gb": 3 << 29, "4Ki": 4096, ".5T": 1 << 39, "0": 0,
	} {
		got, err := size(text)
		if got != want || err != nil {
			t.Errorf("%q: got %d and %v, want %d", text, got, err, want)
		}
	}

	for text, want := range map[string]string{
		"2000": "2000 has no unit", "": "is not a size", "-1G": "is not a size", "1e3M": "is not a size",
		"G": "is not a size", "2X": "is not a size", "1,5G": "is not a size", "65T": "more than the limit of 64 TiB",
		strings.Repeat("9", 400) + "K": "more than the limit",
	} {
		_, err := size(text)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestASizeReadsAsItIsShown(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		bytes := rapid.Int64Range(1024, maxSize).Draw(t, "bytes")
		got, err := size(wording.Size(bytes))
		if err != nil || got > bytes || got < bytes-bytes/100-1 {
			t.Fatalf("%d is shown as %s, which gives %d and %v", bytes, wording.Size(bytes), got, err)
		}
	})
}

func FuzzSize(f *testing.F) {
	f.Add("1.5GiB")
	f.Fuzz(func(t *testing.T, text string) {
		got, err := size(text)
		if err == nil && (got < 0 || got > maxSize) {
			t.Fatalf("%q gave %d", text, got)
		}
	})
}
