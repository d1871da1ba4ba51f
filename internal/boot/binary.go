package boot

import (
	"crypto/sha256"
	"debug/elf"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// selfImage is this program's own bytes, even after its file was replaced.
const selfImage = "/proc/self/exe"

// linkage is what the linker wrote into this binary. Either part may be "".
type linkage struct{ buildID, loader string }

var selfLinkage = sync.OnceValue(func() (l linkage) {
	const noteHeader, shortestID = 16, 40
	file, err := elf.Open(selfImage)
	if err != nil {
		return l
	}
	defer file.Close()
	text := func(name string, skip int) string {
		if section := file.Section(name); section != nil {
			if data, err := section.Data(); err == nil && len(data) > skip {
				return unix.ByteSliceToString(data[skip:])
			}
		}
		return ""
	}
	if id := text(".note.go.buildid", noteHeader); len(id) >= shortestID {
		l.buildID = id
	}
	l.loader = text(".interp", 0)
	return l
})

// BuildID identifies this build, without the cost of hashing all of it.
func BuildID() string {
	if id := selfLinkage().buildID; id != "" {
		return fmt.Sprintf("%x", sha256.Sum256([]byte(id)))
	}
	image, _ := selfDigest()
	return image.hash
}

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
