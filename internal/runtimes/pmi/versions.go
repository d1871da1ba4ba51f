package pmi

import (
	"strings"

	"tutti/internal/job"
	"tutti/internal/runtimes/exchange"
)

// maxNodeWaits bounds the look-ups of node attributes that wait, for each local rank.
const maxNodeWaits = 64

func (s *Server) handleV1(c call) Effects {
	switch c.Name {
	case "init":
		if c.Int("pmi_version") == 2 {
			return send(c.ok(number("pmi_version", 2), number("pmi_subversion", 0)))
		}
		// 1.2 would add barriers over groups, which no available client sends.
		return s.step(c, job.Joined, c.ok(number("pmi_version", 1), number("pmi_subversion", 1)))
	case "initack":
		return s.greet(c)
	case "get_maxes":
		return send(c.ok(number("kvsname_max", maxName), number("keylen_max", maxKey), number("vallen_max", maxValue)))
	case "get_appnum":
		return send(c.ok(number("appnum", s.config.Seats[c.local].App)))
	case "get_my_kvsname":
		return send(c.ok(Field{"kvsname", s.config.Name}))
	case "get_universe_size":
		return send(c.ok(number("size", s.config.Universe)))
	case "get":
		if value, found := s.value(c.Get("key")); found {
			return send(c.ok(Field{"value", value}))
		}
		return send(c.fail("key_not_found"))
	case "put":
		return s.put(c)
	case "barrier_in":
		return s.enterBarrier(c)
	}
	return s.handleCommon(c)
}

// greet tells a client that has come by a port what others find in their variables.
func (s *Server) greet(c call) Effects {
	data := Command{Version: 1, Name: "initack"}.Encode()
	for _, field := range []Field{number("size", s.config.Layout.Size()), number("rank", s.proc(c).Rank), number("debug", 0)} {
		data = append(data, Command{Version: 1, Name: "set", Fields: []Field{field}}.Encode()...)
	}
	return send(Reply{Local: c.local, Data: data})
}

func (s *Server) handleV2(c call) Effects {
	switch c.Name {
	case "fullinit":
		seat := s.config.Seats[c.local]
		// Slurm's client fails on 0 for FALSE.
		fields := []Field{number("pmi-version", 2), number("pmi-subversion", 0), number("rank", seat.Rank),
			number("size", s.config.Layout.Size()), number("appnum", seat.App), {"debugged", "FALSE"}, {"pmiverbose", "FALSE"}}
		if s.config.Parent != "" {
			fields = append(fields, Field{"spawner-jobid", s.config.Parent})
		}
		return s.step(c, job.Joined, c.ok(fields...))
	case "job-getid":
		return send(c.ok(Field{"jobid", s.config.Name}))
	case "info-getjobattr":
		if c.Get("key") == "universeSize" {
			return send(c.found(number("", s.config.Universe).Value, true))
		}
		return send(c.found(s.value(c.Get("key"))))
	case "kvs-get":
		return send(c.found(s.value(c.Get("key"))))
	case "kvs-put":
		return s.put(c)
	case "kvs-fence":
		return s.enterBarrier(c)
	case "info-putnodeattr":
		return s.putNodeValue(c)
	case "info-getnodeattr":
		return s.getNodeValue(c)
	}
	return s.handleCommon(c)
}

func (s *Server) handleCommon(c call) Effects {
	switch c.Name {
	case "finalize":
		return s.finalize(c)
	case "abort":
		return s.abort(c)
	case "spawn":
		return s.spawn(c)
	case "publish_name", "name-publish":
		return s.nameRequest(c, exchange.Publish)
	case "lookup_name", "name-lookup":
		return s.nameRequest(c, exchange.Lookup)
	case "unpublish_name", "name-unpublish":
		return s.nameRequest(c, exchange.Unpublish)
	}
	return send(c.fail("unknown_command"))
}

func (s *Server) putNodeValue(c call) Effects {
	key, value := c.Get("key"), c.Get("value")
	if !s.nodeValues.put(key, value) {
		return send(c.fail("the_store_is_full"))
	}
	s.nodeValues.takeFresh()
	effects := send(c.ok())
	for _, waiting := range s.nodeWaits[key] {
		effects.Replies = append(effects.Replies, waiting.found(value, true))
	}
	delete(s.nodeWaits, key)
	return effects
}

func (s *Server) getNodeValue(c call) Effects {
	key := c.Get("key")
	value, found := s.nodeValues.values[key]
	if found || !strings.EqualFold(c.Get("wait"), "TRUE") {
		return send(c.found(value, found))
	}
	if len(s.nodeWaits)+len(s.nodeWaits[key]) > maxNodeWaits*len(s.config.Seats) {
		return send(c.fail("too_many_waiting_requests"))
	}
	s.nodeWaits[key] = append(s.nodeWaits[key], c)
	return Effects{}
}

func (c call) found(value string, found bool) Reply {
	if !found {
		return c.ok(Field{"found", "FALSE"})
	}
	return c.ok(Field{"found", "TRUE"}, Field{"value", value})
}

func replyName(c Command) string {
	if c.Version == 2 {
		return c.Name + "-response"
	}
	switch c.Name {
	case "init":
		return "response_to_init"
	case "get_maxes", "get_appnum", "get_my_kvsname", "get_universe_size":
		return strings.TrimPrefix(c.Name, "get_")
	case "barrier_in":
		return "barrier_out"
	case "finalize":
		return "finalize_ack"
	}
	return strings.TrimSuffix(c.Name, "_name") + "_result"
}
