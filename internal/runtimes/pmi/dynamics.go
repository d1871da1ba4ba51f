package pmi

import (
	"cmp"
	"strconv"
	"strings"

	"tutti/internal/job"
	"tutti/internal/runtimes/exchange"
)

func (s *Server) request(c call, request exchange.Request) Effects {
	request.From = s.proc(c)
	return Effects{Request: &request, Answered: func(answer exchange.Answer) Reply {
		switch {
		case answer.Outcome != exchange.Done:
			return c.fail(map[exchange.Outcome]string{
				exchange.Unsupported: "not_supported", exchange.Failed: "failed", exchange.NotFound: "not_found", exchange.Duplicate: "already_published", exchange.TimedOut: "timed_out",
			}[answer.Outcome])
		case request.Operation == exchange.Lookup && c.Version == 2:
			// MPICH reads the one key and Slurm's client the other.
			return c.ok(Field{"found", "TRUE"}, Field{"port", answer.Names[0].Value}, Field{"value", answer.Names[0].Value})
		case request.Operation == exchange.Lookup:
			return c.ok(Field{"port", answer.Names[0].Value})
		case request.Operation == exchange.Spawn && c.Version == 2:
			return c.ok(Field{"jobid", answer.JobName})
		}
		return c.ok()
	}}
}

func (s *Server) nameRequest(c call, operation exchange.Operation) Effects {
	name := exchange.Name{Key: cmp.Or(c.Get("service"), c.Get("name")), Value: c.Get("port")}
	if len(name.Key)+len(name.Value) > maxEntry {
		return send(c.fail("too_long"))
	}
	return s.request(c, exchange.Request{Operation: operation, Names: []exchange.Name{name}})
}

// spawnKeys are one protocol version's names for the parts of a spawn. Those that end in a digit are numbered from it.
type spawnKeys struct{ program, count, argument, infoKey, infoValue, presetKey, presetValue string }

func (s *Server) spawn(c call) Effects {
	keys, blocks := spawnKeys{"execname", "nprocs", "arg1", "info_key_0", "info_val_0", "preput_key_0", "preput_val_0"}, c.Blocks
	if c.Version == 2 {
		keys, blocks = spawnKeys{"subcmd", "maxprocs", "argv0", "infokey0", "infoval0", "ppkey0", "ppval0"}, splitAt(c.Command, "subcmd")
	}
	request := exchange.Request{Operation: exchange.Spawn}
	for _, block := range blocks {
		// MPICH 5 sends these with the first program only, and Intel MPI with each.
		for _, pair := range pairs(block, keys.presetKey, keys.presetValue) {
			request.Names = append(request.Names, exchange.Name{Key: pair.Key, Value: pair.Value})
		}
		program, named := block.Lookup(keys.program)
		if !named {
			continue
		}
		child := exchange.Child{App: job.App{Argv: append([]string{program}, numbered(block, keys.argument)...), Count: block.Int(keys.count)}}
		for _, info := range pairs(block, keys.infoKey, keys.infoValue) {
			applyInfo(&child, info)
		}
		request.Children = append(request.Children, child)
	}
	return s.request(c, request)
}

func applyInfo(child *exchange.Child, info Field) {
	switch info.Key {
	case "host", "hosts":
		child.Host = info.Value
	case "hostfile":
		child.HostFile = info.Value
	case "wdir":
		child.Dir = info.Value
	case "path":
		child.Path = strings.Split(info.Value, ":")
	case "env": // one to a line, as in Open MPI
		for entry := range strings.SplitSeq(info.Value, "\n") {
			if strings.Index(entry, "=") > 0 {
				child.Env = append(child.Env, entry)
			}
		}
	}
}

// splitAt starts a new block at each field with a key.
func splitAt(c Command, key string) []Command {
	blocks := []Command{{}}
	for _, field := range c.Fields {
		if field.Key == key {
			blocks = append(blocks, Command{})
		}
		blocks[len(blocks)-1].Fields = append(blocks[len(blocks)-1].Fields, field)
	}
	return blocks
}

// numbered returns the values of a key such as arg1 and of those that follow it.
func numbered(c Command, first string) []string {
	prefix, byNumber := first[:len(first)-1], map[int]string{}
	for _, field := range c.Fields {
		if digits, matches := strings.CutPrefix(field.Key, prefix); matches {
			if n, err := strconv.Atoi(digits); err == nil {
				byNumber[n] = field.Value
			}
		}
	}
	var values []string
	for n := int(first[len(first)-1] - '0'); ; n++ {
		value, present := byNumber[n]
		if !present {
			return values
		}
		values = append(values, value)
	}
}

func pairs(c Command, firstKey, firstValue string) []Field {
	keys, values := numbered(c, firstKey), numbered(c, firstValue)
	fields := make([]Field, min(len(keys), len(values)))
	for i := range fields {
		fields[i] = Field{keys[i], values[i]}
	}
	return fields
}

// isSpawnKey tells a line of a PMI-1 spawn from the rest of a value that had a newline in it.
func isSpawnKey(key string) bool {
	switch strings.TrimRight(key, "0123456789") {
	case "mcmd", "nprocs", "execname", "totspawns", "spawnssofar", "argcnt", "arg", "preput_num", "preput_key_", "preput_val_", "info_num", "info_key_", "info_val_":
		return true
	}
	return false
}
