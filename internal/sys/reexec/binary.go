package reexec

import (
	"crypto/sha256"
	"debug/elf"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"sync"
)

// selfImage is this program's own bytes, even after its file was replaced.
const selfImage = OwnPath

// Binary is the tutti that is run for keepers and agents, and sent to the nodes that lack it.
type Binary struct {
	// Path is where it can be run on this machine.
	Path string
	// ID identifies its build, and Digest its bytes.
	ID     func() string
	Digest func() (Digest, error)

	image string
}

// Digest is a file's SHA-256, in hexadecimal, and its size.
type Digest struct {
	Hash string
	Size int64
}

// Self returns this program.
func Self() *Binary {
	path, err := os.Executable()
	if err == nil {
		_, err = os.Stat(path)
	}
	if err != nil {
		path = selfImage
	}
	return newBinary(path, selfImage)
}

// At returns the tutti at an absolute path.
func At(path string) *Binary { return newBinary(path, path) }

func newBinary(path, image string) *Binary {
	b := &Binary{Path: path, image: image}
	b.ID = sync.OnceValue(b.readID)
	b.Digest = sync.OnceValues(b.readDigest)
	return b
}

// HasPath reports whether Path could name the same file on another node.
func (b *Binary) HasPath() bool { return b.Path != selfImage }

// readID goes by the linker's note if there is one: hashing the whole file takes longer than a launch.
func (b *Binary) readID() string {
	const noteHeader, shortestID = 16, 40
	note := b.buildNote()
	if len(note) >= noteHeader+shortestID {
		return fmt.Sprintf("%.16x", sha256.Sum256(note))
	}
	digest, _ := b.Digest()
	return digest.Hash
}

func (b *Binary) buildNote() []byte {
	file, err := elf.Open(b.image)
	if err != nil {
		return nil
	}
	defer file.Close()
	section := file.Section(".note.go.buildid")
	if section == nil {
		return nil
	}
	note, _ := section.Data()
	return note
}

func (b *Binary) readDigest() (Digest, error) {
	hash := sha256.New()
	size, err := b.WriteTo(hash)
	return Digest{hex.EncodeToString(hash.Sum(nil)), size}, err
}

// WriteTo copies its bytes.
func (b *Binary) WriteTo(to io.Writer) (int64, error) {
	file, err := os.Open(b.image)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	return io.Copy(to, file)
}
