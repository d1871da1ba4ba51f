package cli

import (
	"net"
	"slices"
	"strconv"
	"strings"
	"testing"

	"tutti/internal/job"
)

const ofTwoNodes = "--nnodes 2 --rendezvous n1:29400 "

func meetingOf(line string, env ...string) (job.Command, error) {
	input := Input{Name: "tutti", Args: strings.Fields(line), Env: env, Dir: "/work"}
	if rest, isPool := strings.CutPrefix(line, "pool "); isPool {
		input.Args = strings.Fields(rest)
		pool, err := ParsePool(input)
		return pool.Command, err
	}
	invocation, err := Parse(input)
	return invocation.Command, err
}

func TestARendezvousIsReadFromFlagsAndVariables(t *testing.T) {
	c, err := meetingOf("app", "TUTTI_NNODES=3", "TUTTI_RENDEZVOUS=[fd00::1]:80", "JOB_COMPLETION_INDEX=2", "HOME=/h")
	r := c.Rendezvous
	if err != nil || c.Method != job.ByRendezvous || r.Nodes != 3 || r.Index != 2 || r.Host != "fd00::1" || r.Port != 80 {
		t.Errorf("got %+v and %v", r, err)
	}
	if r.SecretFile != "/h/.config/tutti/secret" || r.SecretAnchor != "/h" || c.Spec.Env.Has("TUTTI_NNODES") {
		t.Errorf("got the secret %s below %s, and the variables %q", r.SecretFile, r.SecretAnchor, c.Spec.Env)
	}

	c, err = meetingOf(ofTwoNodes+"--node-rank 0 --secret-file s app", "JOB_COMPLETION_INDEX=1", "HOME=/h")
	if r = c.Rendezvous; err != nil || r.Index != 0 || r.SecretFile != "/work/s" || r.SecretAnchor != "" {
		t.Errorf("got %+v and %v", r, err)
	}
}

func TestNodesCompareAllButTheirOwnFlags(t *testing.T) {
	for line, want := range map[string]string{
		"-n 2 --node-rank=1 -v --report r --join-timeout 5 -x A=1 app -v": " -n 2 -x A=1 app -v",
		"--node-rank 0 a : --secret-file s b --node-rank 1":               " a : b --node-rank 1",
		"pool --node-rank 1 --retries 1 -q --jobs f":                      "pool --retries 1 --jobs f",
	} {
		c, err := meetingOf(line, "TUTTI_NNODES=2", "TUTTI_RENDEZVOUS=n1:80")
		if err != nil || !slices.Equal(c.Rendezvous.Line, strings.Split(want, " ")) {
			t.Errorf("%s: got %q and %v, want %q", line, c.Rendezvous.Line, err, want)
		}
	}
}

func TestABadRendezvousIsRefused(t *testing.T) {
	for _, c := range []struct{ line, variable, want string }{
		{"--nnodes 2 --node-rank 0 app", "", "--nnodes needs --rendezvous"},
		{"--node-rank 0 app", "", "need --nnodes"},
		{"--rendezvous n1:80 app", "", "need --nnodes"},
		{"--secret-file s app", "", "--secret-file needs"},
		{"--nnodes 0 app", "", "1 or more"},
		{"--nnodes 2000000 app", "", "more than the limit"},
		{"--join-timeout 0 app", "", "at least 0.1"},
		{"--rendezvous n1 app", "", "not a host and a port"},
		{"--rendezvous :80 app", "", "not a host and a port"},
		{"--rendezvous n1:0 app", "", "not a host and a port"},
		{"--rendezvous n1:65536 app", "", "not a host and a port"},
		{ofTwoNodes + "app", "JOB_COMPLETION_INDEX=x", `JOB_COMPLETION_INDEX: "x" is not`},
		{ofTwoNodes + "--node-rank 2 app", "", "there is no node 2 among 2"},
		{ofTwoNodes + "--node-rank 0 --launcher ssh app", "", "exclude each other"},
		{ofTwoNodes + "--node-rank 0 app", "TUTTI_POOL=@pool", "runs on the pool's nodes"},
	} {
		_, err := meetingOf(c.line, c.variable)
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s %s: got %v, want %q", c.variable, c.line, err, c.want)
		}
	}
}

func FuzzRendezvous(f *testing.F) {
	for _, seed := range []string{"n1:29400", "[fd00::1%eth0]:1", "a\nb:1", "http://n1:80", ":"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, address string) {
		p := new(parser)
		if setRendezvous(p, address) != nil {
			return
		}

		r := p.Command.Rendezvous
		host, _, err := net.SplitHostPort(net.JoinHostPort(r.Host, strconv.Itoa(int(r.Port))))
		if err != nil || host != r.Host || host == "" || r.Port == 0 || strings.ContainsAny(host, "\n /") {
			t.Errorf("%q: got %+v", address, r)
		}
	})
}

func TestARelativeDirectoryStaysSoForEachProgramThatSharesIt(t *testing.T) {
	c, err := meetingOf("--dialect intel -wdir below -n 1 a : -n 1 b")
	if err != nil || c.Spec.Apps[1].RelativeDir != "below" {
		t.Errorf("got %+v and %v", c.Spec.Apps, err)
	}
}
