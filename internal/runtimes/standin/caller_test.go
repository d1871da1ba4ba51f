package standin

import (
	"strings"
	"testing"
)

func TestTheArgumentsGiveThePort(t *testing.T) {
	for line, want := range map[string]uint16{
		"-pmi_args 4000 default_interface default_key 12":     4000,
		"-v -pmi_args 4000 default_interface default_key 12":  4000,
		"-pmi_args 0 default_interface default_key 12":        0,
		"-pmi_args 70000 default_interface default_key 12":    0,
		"-pmi_args n1:4000 default_interface default_key 12":  0,
		"-pmi_args 4000 default_interface default_key 12 app": 0,
		"-pmi_args": 0,
	} {
		args := strings.Fields(line)
		got, err := portIn(args)
		if !IsCall(args) || got != want || (err == nil) != (want != 0) {
			t.Errorf("%s: got port %d and the error %v, want port %d", line, got, err, want)
		}
	}

	for _, line := range []string{"", "-v", "-n 1 app -pmi_args", "app -pmi_args"} {
		if IsCall(strings.Fields(line)) {
			t.Errorf("%q: got a singleton's call, want an ordinary command line", line)
		}
	}
}

func TestOnlyTheUsersOwnProgramIsServed(t *testing.T) {
	const hello = "cmd=singinit pmi_version=1 pmi_subversion=1 stdio=yes authtype=none\n"
	for _, c := range []struct {
		reply      string
		own, serve bool
	}{
		{hello, true, true},
		{hello, false, false},
		{"cmd=singinit pmi_version=2\n", true, false},
		{"SSH-2.0\n", true, false},
		{"", true, false},
	} {
		var sent strings.Builder
		err := shakeHands(&sent, strings.NewReader(c.reply), func() bool { return c.own })
		if accepted := strings.Contains(sent.String(), "versionok=yes"); accepted != c.serve || (err == nil) != c.serve {
			t.Errorf("%+v: got the error %v after sending %q", c, err, sent.String())
		}
	}
}
