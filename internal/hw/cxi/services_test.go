package cxi

import (
	"fmt"
	"maps"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestBothListingsReadTheSame(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		word := map[bool]string{true: "Yes", false: "No"}
		label, text := rapid.SampledFrom([]string{"VNIs", "---> Valid VNIs"}).Draw(t, "label"), "cxi0\n ACs: 1022\n"
		var want []Service
		for id := range rapid.IntRange(1, 4).Draw(t, "services") {
			s := Service{ID: id, Enabled: rapid.Bool().Draw(t, "enabled"), System: rapid.Bool().Draw(t, "system"), Restricted: true,
				UIDs: []int{rapid.IntRange(0, 1<<31).Draw(t, "uid")}, GIDs: []int{7}, VNIs: []int{rapid.IntRange(1, 65535).Draw(t, "vni"), 9}}
			text += fmt.Sprintf(" ID: %d (DEFAULT)\n Enabled : %s\n System Service : %s\n Restricted Members : Yes\n ---> Valid Members : uid=%d gid=7\n %s : %d 9\n",
				id, word[s.Enabled], word[s.System], s.UIDs[0], label, s.VNIs[0])
			want = append(want, s)
		}
		if got := ParseServices(text); !reflect.DeepEqual(got, want) {
			t.Fatalf("got %+v", got)
		}
	})
}

func TestFallback(t *testing.T) {
	services := ParseServices("ID: 1\nEnabled: No\nVNIs: 1 10\nID: 2\nEnabled: Yes\nSystem Service: Yes\n" +
		"ID: 3\nEnabled: Yes\nRestricted Members: Yes\n---> Valid Members: uid=5\nVNIs: 64-127\n" +
		"ID: 4\nEnabled: Yes\nRestricted Members: Yes\n---> Valid Members: gid=6\n---> Valid VNIs: All\n" +
		"ID: 5\nEnabled: Yes\nRestricted Members: Yes\n---> Valid Members: netns=4026531840\nVNIs: 300\n")
	for caller, want := range map[Caller]int{
		{UID: 5, GID: 6}: 64,
		{UID: 9, GID: 6}: 10,
		{UID: 9, GID: 9}: 0,

		{UID: 5, GID: 6, Namespace: 4026531840}: 300,
		{UID: 9, GID: 9, Namespace: 4026532000}: 0,
	} {
		got := Fallback(services, caller)
		if got != want {
			t.Errorf("%+v gets VNI %d, want %d", caller, got, want)
		}
	}
}

func TestTotalsAreReadFromTheHeadOnly(t *testing.T) {
	got := ParseTotals("cxi0\n ------\n Total Device Resources\n ------\n ACs:  1022\n LEs:  8000\n\n ID: 1\n LEs: 5\n")
	if !maps.Equal(got, map[string]int{"ACs": 1022, "LEs": 8000}) {
		t.Errorf("got %v", got)
	}
}

func FuzzServices(f *testing.F) {
	f.Add(" ID: 1 (DEFAULT)\n Enabled : Yes\n ---> Valid Members : uid=1\n VNIs : 1-2\n")
	f.Fuzz(func(t *testing.T, text string) {
		if services := ParseServices(text); len(services) == 0 && Fallback(services, Caller{}) != 0 {
			t.Fatal("a VNI without a service")
		}
		if len(ParseTotals(text)) > 0 && !strings.Contains(text, "Total") {
			t.Fatal("totals without their table")
		}
	})
}
