package linger

import "testing"

func TestWhichCommandLinesRuleTheChildOfSetsidOut(t *testing.T) {
	shell := func(text string) []string { return []string{"sh", "-c", text, "name"} }
	for _, c := range []struct {
		argv []string
		want bool
	}{
		{[]string{"setsid", "-f", "daemon"}, true},
		{[]string{"env", "A=1", "/usr/bin/setsid", "-c", "--wait", "./app"}, true},
		{shell("cd /; setsid --fork daemon >/dev/null 2>&1;\n"), true},
		{[]string{"setsid", "./app", "-f"}, false},
		{[]string{"setsid", "--", "-f"}, false},
		{[]string{"setsid", "-w", "setsid", "./app"}, false},
		{shell("setsid -f daemon; exec setsid ./app"), false},
		{shell("setsid -f daemon && exec ./wrapper"), false},
		{[]string{"./wrapper", "-f", ""}, false},
	} {
		if got := leavesNoWork(c.argv); got != c.want {
			t.Errorf("%q: got %v, want %v", c.argv, got, c.want)
		}
	}
}
