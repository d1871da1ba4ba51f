package shell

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
const selfImage = "/proc/self/exe"

// BuildID identifies this build, by the linker's note if there is one: hashing all of it takes longer than a launch.
var BuildID = sync.OnceValue(func() string {
	const noteHeader, shortestID = 16, 40
	if file, err := elf.Open(selfImage); err == nil {
		defer file.Close()
		if section := file.Section(".note.go.buildid"); section != nil {
			if note, err := section.Data(); err == nil && len(note) >= noteHeader+shortestID {
				return fmt.Sprintf("%.16x", sha256.Sum256(note))
			}
		}
	}
	image, _ := selfDigest()
	return image.hash
})

type digest struct {
	hash string
	size int64
}

var selfDigest = sync.OnceValues(func() (digest, error) {
	hash := sha256.New()
	size, err := copySelf(hash)
	return digest{hex.EncodeToString(hash.Sum(nil)), size}, err
})

func copySelf(to io.Writer) (int64, error) {
	file, err := os.Open(selfImage)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	return io.Copy(to, file)
}
