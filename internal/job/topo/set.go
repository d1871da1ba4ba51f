package topo

import (
	"fmt"
	"iter"
	"math/bits"
	"slices"
	"strconv"
	"strings"
)

// MaxCPU bounds the numbers in a Set. Linux itself stops at 8,192 CPUs.
const MaxCPU = 1 << 16

// Set is a set of small numbers, usually CPUs, laid out like the kernel's masks.
// Its last word is never zero, so equal sets are equal slices.
type Set []uint64

// SetOf returns the set of the given numbers.
func SetOf(members ...int) Set {
	var s Set
	for _, m := range members {
		s.Add(m)
	}
	return s
}

// SetOfMask returns the set whose bits are those of a kernel mask.
func SetOfMask(mask []uint64) Set {
	for len(mask) > 0 && mask[len(mask)-1] == 0 {
		mask = mask[:len(mask)-1]
	}
	return slices.Clone(mask)
}

// ParseSet reads the list form, such as "0-3,8".
func ParseSet(list string) (Set, error) {
	var s Set
	for part := range strings.SplitSeq(list, ",") {
		from, to, isRange := strings.Cut(strings.TrimSpace(part), "-")
		if !isRange {
			to = from
		}
		first, errFirst := strconv.ParseUint(from, 10, 16)
		last, errLast := strconv.ParseUint(to, 10, 16)
		if errFirst != nil || errLast != nil || last < first {
			return nil, fmt.Errorf("%q is not a number or a rising range below %d", part, MaxCPU)
		}
		for n := first; n <= last; n++ {
			s.Add(int(n))
		}
	}
	return s, nil
}

// Add puts n in the set.
func (s *Set) Add(n int) {
	for len(*s) <= n/64 {
		*s = append(*s, 0)
	}
	(*s)[n/64] |= 1 << (n % 64)
}

// Has reports whether n is in the set.
func (s Set) Has(n int) bool {
	return n >= 0 && n/64 < len(s) && s[n/64]&(1<<(n%64)) != 0
}

// Len returns the number of members.
func (s Set) Len() int {
	n := 0
	for _, word := range s {
		n += bits.OnesCount64(word)
	}
	return n
}

// All yields the members in rising order.
func (s Set) All() iter.Seq[int] {
	return func(yield func(int) bool) {
		for i, word := range s {
			for ; word != 0; word &= word - 1 {
				if !yield(i*64 + bits.TrailingZeros64(word)) {
					return
				}
			}
		}
	}
}

// Union returns a new set with the members of both.
func (s Set) Union(other Set) Set {
	union := make(Set, max(len(s), len(other)))
	copy(union, s)
	for i, word := range other {
		union[i] |= word
	}
	return union
}

// Minus returns a new Set without the members of another.
func (s Set) Minus(other Set) (rest Set) {
	for n := range s.All() {
		if !other.Has(n) {
			rest.Add(n)
		}
	}
	return rest
}

// Overlaps reports whether the sets have a member in common.
func (s Set) Overlaps(other Set) bool {
	for i := range min(len(s), len(other)) {
		if s[i]&other[i] != 0 {
			return true
		}
	}
	return false
}

// Holds reports whether every member of other is in s.
func (s Set) Holds(other Set) bool {
	for i, word := range other {
		if i >= len(s) || word&^s[i] != 0 {
			return false
		}
	}
	return true
}

// String gives the list form.
func (s Set) String() string { return Ranges(s.All()) }

// Ranges folds rising numbers into the list form, such as "0-3,8".
func Ranges(numbers iter.Seq[int]) string {
	var text []byte
	first, last := -1, -1
	flush := func() {
		if first < 0 {
			return
		}
		if len(text) > 0 {
			text = append(text, ',')
		}
		text = strconv.AppendInt(text, int64(first), 10)
		if last > first {
			text = strconv.AppendInt(append(text, '-'), int64(last), 10)
		}
	}
	for n := range numbers {
		if first < 0 || n != last+1 {
			flush()
			first = n
		}
		last = n
	}
	flush()
	return string(text)
}

// ParseList reads numbers of any size, separated by commas.
func ParseList(list string) ([]int, error) {
	var numbers []int
	for item := range strings.SplitSeq(list, ",") {
		n, err := strconv.Atoi(item)
		if err != nil {
			return nil, err
		}
		numbers = append(numbers, n)
	}
	return numbers, nil
}
