package vnid

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestBadTables(t *testing.T) {
	for text, want := range map[string]string{
		"":                               "has no line `range",
		"5 100":                          "t:1: the first line must be",
		"range 1-100":                    "within 11-65535",
		"range 20-30\n5 31":              `t:2: "31" is not a VNI within 20-30`,
		"range 20-30\n5 21\n6 21":        "t:3: uid 5 already has VNI 21",
		"range 20-30\nroot 21\n0 22":     "t:3: uid 0 already has VNI 21",
		"range 20-30\nno-such-person 21": "give its uid",
		"range 20-30\n5 21 22":           "t:2: a line is",
	} {
		if _, err := ParseTable("t", text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

func TestTableHoweverSaved(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		end := rapid.SampledFrom([]string{"\n", "\r\n", " # note\n\n"}).Draw(t, "end")
		text, want := rapid.SampledFrom([]string{"range", "\ufeffRange"}).Draw(t, "start")+"\t100-199"+end, map[int]int{}
		for uid, vni := range rapid.SliceOfDistinct(rapid.IntRange(100, 199), rapid.ID).Draw(t, "vnis") {
			text, want[uid] = text+fmt.Sprintf(" %d  %d%s", uid, vni, end), vni
		}
		if table, err := ParseTable("t", text); err != nil || !maps.Equal(table.VNIs, want) {
			t.Fatalf("got %v, %v", table, err)
		}
	})
}

func FuzzTable(f *testing.F) {
	f.Add("range 20-30\n5 21\n6 22 # c")
	f.Fuzz(func(t *testing.T, text string) {
		table, _ := ParseTable("t", text)
		taken := map[int]bool{}
		for _, vni := range table.VNIs {
			if taken[vni] || vni < table.First || vni > table.Last {
				t.Fatalf("accepted %v", table)
			}
			taken[vni] = true
		}
	})
}
