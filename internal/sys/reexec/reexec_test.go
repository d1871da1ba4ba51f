package reexec

import (
	"os"
	"slices"
	"strings"
	"testing"
)

func TestOptionsSurviveTheCommandLine(t *testing.T) {
	for want, options := range map[string]Options{
		"listen|node=n1":                      {Link: LinkListen, Node: "n1"},
		"call|invitation=/a=b":                {Link: LinkCall, Invitation: "/a=b"},
		"stdout|signaller=d|under-step":       {Link: LinkStdout, Signaller: "d", UnderStep: true},
		"listen|adopt=A,B_*":                  {Link: LinkListen, Adopt: "A,B_*"},
		"stdout":                              {Link: LinkStdout},
		"stdio|keep-daemons":                  {Link: LinkStdio, KeepDaemons: true},
		"listen|iface=a=b, stdio|lifeline=16": {Link: LinkListen, Interfaces: "a=b, stdio", Lifeline: 16},
	} {
		args := options.Args()
		got, err := Parse(args)
		if !slices.Equal(args, strings.Split(want, "|")) || err != nil || got != options {
			t.Errorf("%+v became %q, and then %+v, %v", options, args, got, err)
		}
	}
}

func TestARoleWithoutALinkIsRefused(t *testing.T) {
	for _, args := range [][]string{nil, {"keep-daemons", "iface=stdio"}} {
		_, err := Parse(args)
		if err == nil || err.Error() != "only tutti itself starts keepers and agents" {
			t.Errorf("%q: got %v", args, err)
		}
	}
}

func TestAFileWithoutANoteIsKnownByItsHash(t *testing.T) {
	const hash = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
	path := t.TempDir() + "/tutti"
	err := os.WriteFile(path, []byte("abc"), 0o600)
	if err != nil {
		t.Fatal(err)
	}

	binary := At(path)
	digest, err := binary.Digest()
	if err != nil || digest != (Digest{hash, 3}) || binary.ID() != hash {
		t.Errorf("got %+v, %v and the ID %s", digest, err, binary.ID())
	}
	_, err = At(path + ".absent").Digest()
	if !os.IsNotExist(err) {
		t.Errorf("a missing file gave %v", err)
	}
}

func TestABuildIsKnownByItsNoteWhereverItIs(t *testing.T) {
	self := Self()
	if len(self.ID()) != 32 || At(self.Path).ID() != self.ID() {
		t.Errorf("got %s and %s", self.ID(), At(self.Path).ID())
	}
	if !self.HasPath() || At(selfImage).HasPath() {
		t.Error("only a real path can name a file on another node")
	}
}
