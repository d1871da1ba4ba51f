package pmix

import (
	"cmp"
	"os"
	"slices"
	"time"
	"unsafe"

	"github.com/ebitengine/purego"

	"tutti/internal/job"
	"tutti/internal/job/wording"
	"tutti/internal/runtimes/exchange"
)

// longestWait ends a look-up that asks to wait and gives no limit. It is Open MPI's own limit for a connection.
const longestWait = 10 * time.Minute

func codeOf(outcome exchange.Outcome) status {
	return map[exchange.Outcome]status{
		exchange.Done: success, exchange.Unsupported: errNotSupported, exchange.Failed: errFailedToLaunch,
		exchange.NotFound: errNotFound, exchange.Duplicate: errDuplicateKey, exchange.TimedOut: errTimeout,
	}[outcome]
}

func (s *Server) onSpawn(parent *cProc, infos *cInfo, nInfos uint64, apps *cApp, nApps uint64, done, cookie uintptr) status {
	request := exchange.Request{Operation: exchange.Spawn, From: s.proc(parent)}
	for _, app := range view(apps, nApps) {
		// An app's own keys come before the job's.
		text := func(key string) string {
			return cmp.Or(find(view(app.info, app.nInfo), key).text(), find(view(infos, nInfos), key).text())
		}
		argv := goStrings(app.argv)
		request.Children = append(request.Children, exchange.Child{
			App: job.App{
				Argv: append([]string{goString(app.command)}, argv[min(1, len(argv)):]...), Count: int(app.count),
				Env: append(s.withoutLocal(goStrings(app.env)), s.encoding.forChildren()...),
				Dir: cmp.Or(text(keyWdir), goString(app.dir)),
			},
			Host: text(keyHost), HostFile: text(keyHostFile),
			AddHost: text(keyAddHost), AddHostFile: text(keyAddHostFile),
		})
	}
	s.host.Request(request, func(answer exchange.Answer) {
		a := s.lib.arena()
		defer a.free()
		name := place(a, procOf(answer.JobName, 0))
		purego.SyscallN(done, uintptr(codeOf(answer.Outcome)), uintptr(unsafe.Pointer(name)), cookie)
	})
	return success
}

// KeepLocal names variables whose values hold for this node only. Open MPI puts all of its own in a spawn's request.
func (s *Server) KeepLocal(env job.Env) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, entry := range env {
		s.local[entry] = true
	}
}

func (s *Server) withoutLocal(env job.Env) job.Env {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(env, func(entry string) bool { return s.local[entry] })
}

func (s *Server) onPublish(client *cProc, first *cInfo, n uint64, done, cookie uintptr) status {
	request := exchange.Request{Operation: exchange.Publish, From: s.proc(client)}
	for infos, i := view(first, n), 0; i < len(infos); i++ {
		switch key, value := infos[i].name(), &infos[i].value; {
		case key == keyPersistence:
			request.Once = value.number() == persistFirstRead
		case job.Names("pmix.*")(key): // a directive
		case value.kind == typeString:
			request.Names = append(request.Names, exchange.Name{Key: key, Value: value.text()})
		case value.kind == typeBytes:
			request.Names = append(request.Names, exchange.Name{Key: key, Value: string(value.bytes()), Binary: true})
		default:
			request.Problem = job.Errorf("tutti publishes only text and bytes, and %s is neither", wording.Show(key))
		}
	}
	s.host.Request(request, func(answer exchange.Answer) { completion{done, cookie}.op(codeOf(answer.Outcome)) })
	return success
}

func (s *Server) namesRequest(operation exchange.Operation, client *cProc, keys **byte) exchange.Request {
	request := exchange.Request{Operation: operation, From: s.proc(client)}
	for _, key := range goStrings(keys) {
		request.Names = append(request.Names, exchange.Name{Key: key})
	}
	return request
}

func (s *Server) onUnpublish(client *cProc, keys **byte, _ *cInfo, _ uint64, done, cookie uintptr) status {
	s.host.Request(s.namesRequest(exchange.Unpublish, client, keys), func(answer exchange.Answer) { completion{done, cookie}.op(codeOf(answer.Outcome)) })
	return success
}

func (s *Server) onLookup(client *cProc, keys **byte, first *cInfo, n uint64, done, cookie uintptr) status {
	request, infos := s.namesRequest(exchange.Lookup, client, keys), view(first, n)
	if wait := find(infos, keyWait); wait != nil && (wait.kind != typeBool || wait.number() != 0) {
		request.Wait = cmp.Or(time.Duration(max(0, find(infos, keyTimeout).number()))*time.Second, longestWait)
	}
	s.host.Request(request, func(answer exchange.Answer) {
		a := s.lib.arena()
		defer a.free()
		found := make([]cPData, len(answer.Names))
		for i, name := range answer.Names {
			entry := a.text(name.Key, name.Value)
			if name.Binary {
				entry.value.kind, entry.value.data[1] = typeBytes, uint64(len(name.Value))
			}
			found[i] = cPData{proc: s.cProc(name.Owner), key: entry.key, value: entry.value}
		}
		purego.SyscallN(done, uintptr(codeOf(answer.Outcome)), uintptr(unsafe.Pointer(place(a, found...))), uintptr(len(found)), cookie)
	})
	return success
}

// onQuery says that the launcher defines no process set. Open MPI adds mpi://WORLD and its like by itself.
func (s *Server) onQuery(_ *cProc, queries *cQuery, n uint64, done, cookie uintptr) status {
	a := s.lib.arena()
	var answers []cInfo
	for _, query := range view(queries, n) {
		for _, key := range goStrings(query.keys) {
			switch key {
			case keyCountSets:
				answers = append(answers, info(key, typeSize, 0))
			case keySetNames:
				answers = append(answers, a.text(key, ""))
			}
		}
	}
	if len(answers) == 0 {
		return errNotSupported
	}
	go s.completeInfo(completion{done, cookie}, success, a, answers) // a completion must follow its upcall
	return success
}

// Forget drops a job that has ended. It blocks until libpmix has.
func (s *Server) Forget(id job.ID) {
	s.mu.Lock()
	name, known := s.names[id]
	delete(s.names, id)
	delete(s.ids, name)
	delete(s.large, id)
	delete(s.seats, id)
	s.mu.Unlock()
	if known {
		a := s.lib.arena()
		defer a.free()
		s.calls.Lock()
		defer s.calls.Unlock()
		s.lib.deregisterNspace(a.cString(name), 0, 0)
		_ = os.RemoveAll(s.jobDir(id))
	}
}
