package hostlist

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestANodeFileKeepsItsOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		lines := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "A", "b", "c"}), 1, 12).Draw(t, "lines")
		listing, err := ParseFile("f", strings.Join(lines, "\n"))
		hosts, order := listing.Hosts, listing.Order()
		if err != nil {
			t.Fatal(err)
		}

		if order == nil { // in blocks
			for i, host := range hosts {
				order = append(order, slices.Repeat([]int{i}, max(host.Slots, 1))...)
			}
		}
		same := func(line string, i int) bool { return strings.EqualFold(line, hosts[i].Name) }
		if !slices.EqualFunc(lines, order, same) {
			t.Fatalf("%q gave %v in the order %v", lines, hosts, order)
		}
	})
}

func FuzzNodeFile(f *testing.F) {
	f.Add("a\nb slots=2\nc:0\nA\nd max_slots=2")
	f.Fuzz(func(t *testing.T, text string) {
		listing, _ := ParseFile("f", text)
		hosts, order := listing.Hosts, listing.Order()
		counts := make([]int, len(hosts))
		for _, i := range order {
			counts[i]++
		}
		for i, host := range hosts {
			if order != nil && counts[i] != host.Slots {
				t.Fatalf("%+v has %d places in %v", host, counts[i], order)
			}
		}
	})
}
