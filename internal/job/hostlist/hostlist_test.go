package hostlist

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"tutti/internal/job"
)

func TestExpand(t *testing.T) {
	for list, want := range map[string]string{
		"n[08-11,7],login":   "n08 n09 n10 n11 n7 login",
		"r[1-2]n[9-10].site": "r1n9.site r1n10.site r2n9.site r2n10.site",
	} {
		if names, err := Expand(list); err != nil || strings.Join(names, " ") != want {
			t.Errorf("%s: got %q, %v", list, names, err)
		}
	}
	for _, list := range []string{"n[1-", "n1]", "n[3-1]", "n[a]", "n[]", "n[1-99999999999]", "n[1-9999][1-9999][1-9999][1-9999][1-9999]",
		strings.Repeat("n", 300) + "[1-1000000]"} {
		if names, err := Expand(list); err == nil {
			t.Errorf("%.30s gave %d names", list, len(names))
		}
	}
}

func TestFoldIsTheInverseOfExpand(t *testing.T) {
	if got := Fold([]string{"n08", "n09", "n10", "n12", "login", "a1.x", "a2.x"}); got != "n[08-10,12],login,a[1-2].x" {
		t.Errorf("got %s", got)
	}
	rapid.Check(t, func(t *rapid.T) {
		names := rapid.SliceOfN(rapid.StringMatching(`[nm]0?[0189]{0,2}(\.a)?`), 1, 30).Draw(t, "names")
		if again, err := Expand(Fold(names)); err != nil || !slices.Equal(again, names) {
			t.Fatalf("%s gave %q, %v", Fold(names), again, err)
		}
	})
}

func TestFoldEndsLeavesNoTextAfterABracket(t *testing.T) {
	if got := FoldEnds([]string{"c1-ib", "c2-ib", "n1.r7", "n1.r8"}); got != "c1-ib,c2-ib,n1.r[7-8]" {
		t.Errorf("got %s", got)
	}
	rapid.Check(t, func(t *rapid.T) {
		names := rapid.SliceOfN(rapid.StringMatching(`[nm]0?[0189]{0,2}(\.a|-r1)?`), 1, 30).Draw(t, "names")
		folded := FoldEnds(names)
		again, err := Expand(folded)
		if err != nil || !slices.Equal(again, names) || strings.Count(folded+",", "],") != strings.Count(folded, "]") {
			t.Fatalf("%s gave %q, %v", folded, again, err)
		}
	})
}

func show(hosts []job.Host) string {
	var words []string
	for _, h := range hosts {
		word := fmt.Sprintf("%s@%s=%d", h.User, h.Name, h.Slots)
		if h.Limited {
			word += "!"
		}
		words = append(words, strings.TrimPrefix(word, "@"))
	}
	return strings.Join(words, " ")
}

func TestParseFile(t *testing.T) {
	for text, want := range map[string]string{
		"a\nb:2\nc slots=3 max_slots=4":       "a=0 b=2! c=3!",
		"# c\n\n\ta\tSLOTS = 2 # c\nb : 3\n":  "a=2! b=3!",
		"a\nb\nA\n":                           "a=2 b=1",
		"a slots=2\nb\na:3":                   "a=5! b=1",
		"a:0\nb slots=0\nc":                   "c=0",
		"me@a:2\nb user=you\nc:1 ifhn=c-ib":   "me@a=2! you@b=0 c=1!",
		"fe80::1\n[2001:db8::2]:4\n::1 cpu=2": "fe80::1=0 2001:db8::2=4! ::1=2!",
		"w.a.invalid slots=1\nw.b.invalid:1":  "w.a.invalid=1! w.b.invalid=1!",
		"n[1-2]:2,m":                          "n1=2! n2=2! m=0",
		"a\nb slot=2":                         `f:2: unknown word "slot=2"`,
		"a slots=two":                         `f:1: the slot count in "slots=two" is not a whole number up to 65535`,
		"-oProxyCommand=x":                    `f:1: "-oProxyCommand=x" is not a host name`,
		"-l@a":                                `f:1: "-l" is not a user name`,
		"a;b":                                 `f:1: "a;b" is not a host name`,
		"# nothing\na:0":                      "f: no host with a slot is named",
	} {
		listing, err := ParseFile("f", text)
		hosts := listing.Hosts
		if got := show(hosts); got != want && (err == nil || err.Error() != want) {
			t.Errorf("%q: got %q, %v", text, got, err)
		}
	}
}

func TestEveryDialectReadsTheSame(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var want []job.Host
		var text strings.Builder
		for i := range rapid.IntRange(1, 5).Draw(t, "hosts") {
			host := job.Host{Name: fmt.Sprint("n", i), Slots: rapid.IntRange(1, 300).Draw(t, "slots"), Limited: true}
			form := rapid.SampledFrom([]string{"%s:%d", " %s slots=%d ", "%s\tSlots = %d", "\n%s count=%d#x", "%s: %d\r"}).Draw(t, "form")
			fmt.Fprintf(&text, form+"\n", host.Name, host.Slots)
			want = append(want, host)
		}
		if got, err := ParseFile("f", text.String()); err != nil || !reflect.DeepEqual(got.Hosts, want) {
			t.Fatalf("%q gave %v, %v", text.String(), got, err)
		}
	})
}

func FuzzHostFile(f *testing.F) {
	f.Add("u@a:2\nb[1-3] slots = 2 max_slots=3 # c\n[::1]:2")
	f.Fuzz(func(t *testing.T, text string) {
		listing, _ := ParseFile("f", text)
		hosts := listing.Hosts
		for _, h := range hosts {
			if h.Name == "" || h.Name[0] == '-' || strings.HasPrefix(h.User, "-") || strings.ContainsAny(h.Name+h.User, " \t\n,;'\"[]`") {
				t.Fatalf("accepted %+v", h)
			}
		}
	})
}

func FuzzHostList(f *testing.F) {
	f.Add("n[01-04,7]x[1-2],b")
	f.Fuzz(func(t *testing.T, list string) {
		if names, err := Expand(list); err == nil && len(names) < 1000 {
			if again, err := Expand(Fold(names)); err == nil && !slices.Equal(again, names) {
				t.Fatalf("%q became %q", names, again)
			}
		}
	})
}
