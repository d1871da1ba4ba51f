package pmi

import "encoding/binary"

// Bounds, in bytes, on what the ranks of one node may put. An entry must fit in a socket's buffer.
const (
	maxStore = 256 << 20
	maxEntry = 32 << 10
)

// store is a job's key-value space as one node knows it.
type store struct {
	values map[string]string
	// fresh encodes the local puts since the last barrier, as length-prefixed keys and values.
	// The data of several nodes can simply be joined.
	fresh []byte
	size  int
}

func (s *store) put(key, value string) bool {
	size := len(key) + len(value)
	if size > maxEntry || s.size+size > maxStore {
		return false
	}
	s.size += size
	s.values[key] = value
	for _, text := range []string{key, value} {
		s.fresh = append(binary.AppendUvarint(s.fresh, uint64(len(text))), text...)
	}
	return true
}

func (s *store) takeFresh() []byte {
	fresh := s.fresh
	s.fresh = nil
	return fresh
}

func (s *store) merge(data []byte) {
	text := string(data) // one allocation backs every key and value
	var pair [2]string
	for at, i := 0, 0; at < len(data); i++ {
		size, n := binary.Uvarint(data[at:])
		if at += n; n <= 0 || size > uint64(len(data)-at) {
			return
		}
		pair[i%2] = text[at : at+int(size)]
		if at += int(size); i%2 == 1 {
			s.values[pair[0]] = pair[1]
		}
	}
}
