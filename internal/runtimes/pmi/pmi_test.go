package pmi

import (
	"bytes"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"tutti/internal/job"
	"tutti/internal/runtimes/exchange"
)

func twoRanks() *Server {
	return NewServer(Config{
		Job: job.First, Name: "kvs", Layout: job.LayoutOf([]int{0, 0, 1}), Seats: []job.Seat{{Rank: 0}, {Rank: 1, App: 1}},
		Universe: 8, TopologyFile: "/t o.xml",
	})
}

// converse plays a transcript. "0> ..." is sent by local rank 0, and "0< ..." is the next reply due to it.
// PMI-2 lines are written without their length.
func converse(t *testing.T, server *Server, transcript string) {
	t.Helper()
	var sent [2]bytes.Buffer
	readers := [2]*Reader{NewReader(&sent[0]), NewReader(&sent[1])}
	var due []Reply
	for line := range strings.Lines(strings.TrimSpace(transcript)) {
		line = strings.TrimSpace(line)
		local, text := int(line[0]-'0'), strings.ReplaceAll(line[3:], `\n`, "\n")+"\n"
		if strings.HasSuffix(text, ";\n") {
			text = fmt.Sprintf("%6d%s", len(text)-1, text[:len(text)-1])
		}
		if line[1] == '<' {
			if len(due) == 0 || due[0].Local != local || string(due[0].Data) != text {
				t.Fatalf("want %s, have %+v", line, due)
			}
			due = due[1:]
			continue
		}
		sent[local].WriteString(text)
		command, err := readers[local].Next()
		if err != nil || len(due) > 0 {
			t.Fatalf("at %s: %v, with %+v not expected", line, err, due)
		}
		effects := server.Handle(local, command)
		if effects.Fence {
			effects = server.FenceDone(exchange.Fence{Data: append(effects.Data, "\x03far\x04away"...)})
		}
		if due = effects.Replies; effects.Request != nil {
			due = append(due, effects.Answered(exchange.Answer{Outcome: exchange.Unsupported}))
		}
	}
	if len(due) > 0 {
		t.Fatalf("unexpected %+v", due)
	}
}

func TestVersion1(t *testing.T) {
	converse(t, twoRanks(), `
		0> cmd=init pmi_version=1 pmi_subversion=1
		0< cmd=response_to_init rc=0 pmi_version=1 pmi_subversion=1
		1> cmd=get_appnum
		1< cmd=appnum rc=0 appnum=1
		0> cmd=get_universe_size
		0< cmd=universe_size rc=0 size=8
		0> cmd=get kvsname=kvs key=PMI_process_mapping
		0< cmd=get_result rc=0 value=(vector,(0,1,2),(1,1,1))
		0> cmd=get kvsname=kvs key=far
		0< cmd=get_result rc=1 msg=key_not_found
		0> cmd=put kvsname=kvs key=k value=a b=c
		0< cmd=put_result rc=0
		1> cmd=barrier_in
		0> cmd=barrier_in
		0< cmd=barrier_out rc=0
		1< cmd=barrier_out rc=0
		1> cmd=get kvsname=kvs key=k
		1< cmd=get_result rc=0 value=a b=c
		1> cmd=get kvsname=kvs key=far
		1< cmd=get_result rc=0 value=away
		0> mcmd=spawn\ntotspawns=2\nspawnssofar=1\nendcmd\nmcmd=spawn\ntotspawns=2\nspawnssofar=2\nendcmd
		0< cmd=spawn_result rc=1 msg=not_supported
		0> cmd=finalize
		0< cmd=finalize_ack rc=0`)
}

func TestVersion2(t *testing.T) {
	converse(t, twoRanks(), `
		0> cmd=init pmi_version=2 pmi_subversion=0
		0< cmd=response_to_init rc=0 pmi_version=2 pmi_subversion=0
		1> cmd=init pmi_version=2 pmi_subversion=0
		1< cmd=response_to_init rc=0 pmi_version=2 pmi_subversion=0
		1> cmd=fullinit;pmirank=1;
		1< cmd=fullinit-response;rc=0;pmi-version=2;pmi-subversion=0;rank=1;size=3;appnum=1;debugged=FALSE;pmiverbose=FALSE;
		1> cmd=info-getnodeattr;key=k;wait=TRUE;thrid=7;
		0> cmd=info-putnodeattr;key=k;value=a;;b;
		0< cmd=info-putnodeattr-response;rc=0;
		1< cmd=info-getnodeattr-response;thrid=7;rc=0;found=TRUE;value=a;;b;
		0> cmd=kvs-get;key=-NONEXIST-KEY;
		0< cmd=kvs-get-response;rc=0;found=FALSE;
		0> cmd=dance;
		0< cmd=dance-response;rc=1;errmsg=unknown_command;`)
}

func TestValuesWithSpaces(t *testing.T) {
	for line, want := range map[string][]Field{
		"cmd=publish_name service=my svc=1 port=tag#0 x": {{"service", "my svc=1"}, {"port", "tag#0 x"}},
		"cmd=lookup_name service=my port=1":              {{"service", "my port=1"}},
		"cmd=abort exitcode=873561103 message=a b":       {{"exitcode", "873561103"}, {"message", "a b"}},
	} {
		if got := parseLine(line).Fields; !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %q", line, got)
		}
	}
}

func TestCommandsSurviveTheWire(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		word := rapid.StringMatching(`k[a-z_0-9]{0,8}`)
		sent := Command{Version: rapid.IntRange(1, 2).Draw(t, "version"), Name: word.Draw(t, "name"), Fields: []Field{
			{word.Draw(t, "key"), word.Draw(t, "word")}, {"value", rapid.StringMatching(`[a ;=\\]*`).Draw(t, "value")},
		}}
		reader := NewReader(bytes.NewReader(sent.Encode()))
		reader.version = sent.Version
		if got, err := reader.Next(); err != nil || !reflect.DeepEqual(got, sent) {
			t.Fatalf("got %+v, %v", got, err)
		}
	})
}

func TestProcessMapping(t *testing.T) {
	var cyclic, irregular []int
	for rank := range 4001 {
		cyclic, irregular = append(cyclic, rank%4), append(irregular, rank*rank/97%5)
	}
	irregular[4000] = 9
	for want, nodeOf := range map[string][]int{"(vector,(0,2,2))": {5, 5, 2, 2}, "(vector,(0,4,1))": cyclic, "": irregular} {
		if got := processMapping(job.LayoutOf(nodeOf)); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

// fuzzSession checks that whatever a rank sends, each command is answered or is known to be waiting.
func fuzzSession(t *testing.T, data []byte) {
	server := twoRanks()
	for reader := NewReader(bytes.NewReader(data)); ; {
		command, err := reader.Next()
		if err != nil || command.Name == "abort" {
			return
		}
		effects := server.Handle(0, command)
		waits := command.Name == "barrier_in" || command.Name == "kvs-fence" || command.Name == "info-getnodeattr"
		if len(effects.Replies) == 0 && effects.Request == nil && !waits {
			t.Fatalf("%+v got no answer", command)
		}
	}
}

func FuzzVersion1(f *testing.F) {
	f.Add([]byte("cmd=init pmi_version=1\ncmd=put key=a value=b\nmcmd=spawn\nnprocs=1\nexecname=a\nargcnt=1\narg1=x\npreput_num=1\ninfo_num=1\nendcmd\ncmd=publish_name service=a port=b\n"))
	f.Fuzz(fuzzSession)
}

func FuzzVersion2(f *testing.F) {
	f.Add([]byte("    13cmd=fullinit;    26cmd=kvs-put;key=a;value=b;    48cmd=spawn;ncmds=1;subcmd=a;maxprocs=1;argc=0;x=y;"))
	f.Fuzz(func(t *testing.T, data []byte) { fuzzSession(t, append([]byte("cmd=init pmi_version=2\n"), data...)) })
}

func TestSpawnRequest(t *testing.T) {
	const sent = "mcmd=spawn\nnprocs=2\nexecname=a\ntotspawns=2\nspawnssofar=1\narg1=x y=z\narg2=two\nlines\nargcnt=2\n" +
		"preput_num=1\npreput_key_0=PORT\npreput_val_0=p\ninfo_num=2\ninfo_key_0=env\ninfo_val_0=A=1\nB=2\ninfo_key_1=host\ninfo_val_1=n2\nendcmd\n" +
		"mcmd=spawn\nnprocs=1\nexecname=b\ntotspawns=2\nspawnssofar=2\nargcnt=0\nendcmd\n"
	command, err := NewReader(strings.NewReader(sent)).Next()
	want := &exchange.Request{
		Operation: exchange.Spawn, From: job.Proc{Job: job.First}, Names: []exchange.Name{{Key: "PORT", Value: "p"}},
		Children: []exchange.Child{
			{App: job.App{Argv: []string{"a", "x y=z", "two\nlines"}, Count: 2, Env: job.Env{"A=1", "B=2"}}, Host: "n2"},
			{App: job.App{Argv: []string{"b"}, Count: 1}},
		},
	}
	if got := twoRanks().Handle(0, command).Request; err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}
