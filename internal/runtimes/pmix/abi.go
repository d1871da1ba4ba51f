package pmix

import "unsafe"

// The declarations below mirror pmix_common.h and pmix_server.h, and hold for libpmix 4.2 to 7.
// A test checks them against the headers.

type status int32

const (
	success             status = 0
	errTimeout          status = -24
	errUnreachable      status = -25
	errEndedUnfinalized status = -200
	errDuplicateKey     status = -53
	errFailedToLaunch   status = -181
	errNotFound         status = -46
	errNotSupported     status = -47
	operationSucceeded  status = -157
)

// rangeLocal is how far an event goes: to this node.
const rangeLocal = 2

type dataType uint16

const (
	typeBool        dataType = 1
	typeString      dataType = 3
	typeSize        dataType = 4
	typeUint16      dataType = 13
	typeUint32      dataType = 14
	typePersistence dataType = 30
	typeStatus      dataType = 20
	typeProc        dataType = 22
	typeInfo        dataType = 24
	typeBytes       dataType = 27
	typeDataArray   dataType = 39
	typeRank        dataType = 40
	typeTopology    dataType = 56
)

const rankWildcard = 1<<32 - 2

type cProc struct {
	nspace [256]byte
	rank   uint32
}

type cValue struct {
	kind dataType
	data [3]uint64
}

type cInfo struct {
	key   [512]byte
	flags uint32
	value cValue
}

type cDataArray struct {
	kind  dataType
	size  uint64
	items unsafe.Pointer
}

// cBuffer is pmix_data_buffer_t.
type cBuffer struct {
	base, pack, unpack *byte
	allocated, used    uint64
}

type cApp struct {
	command   *byte
	argv, env **byte
	dir       *byte
	count     int32
	info      *cInfo
	nInfo     uint64
}

type cPData struct {
	proc  cProc
	key   [512]byte
	value cValue
}

type cQuery struct {
	keys **byte
	_    *cInfo
	_    uint64
}

const (
	groupConstruct   = 0
	persistFirstRead = 1
	scopeGlobal      = 3
)

type cTopology struct {
	source   *byte
	topology unsafe.Pointer
}

// cModule is the table of upcalls. It grows with each release and libpmix copies it at its own size,
// so this one is far too large, and zero beyond the slots that every release shares.
type cModule [128]uintptr

const (
	slotClientConnected = 0
	slotClientFinalized = 1
	slotAbort           = 2
	slotFence           = 3
	slotDirectModex     = 4
	slotPublish         = 5
	slotLookup          = 6
	slotUnpublish       = 7
	slotSpawn           = 8
	slotConnect         = 9
	slotDisconnect      = 10
	slotQuery           = 15
	slotLog             = 17
	slotJobControl      = 19
	slotGroup           = 25
)

const (
	keyServerTmpdir   = "pmix.srvr.tmpdir"
	keySystemTmpdir   = "pmix.sys.tmpdir"
	keyShareTopology  = "pmix.srvr.share"
	keyTopology       = "pmix.topo2"
	keyHostname       = "pmix.hname"
	keyAffected       = "pmix.evproc"
	keyProcID         = "pmix.procid"
	keyCredential     = "pmix.cred"
	keyJobID          = "pmix.jobid"
	keyJobSize        = "pmix.job.size"
	keyMaxProcs       = "pmix.max.size"
	keyUniverseSize   = "pmix.univ.size"
	keyNumApps        = "pmix.job.napps"
	keyNumNodes       = "pmix.num.nodes"
	keyNodeMap        = "pmix.nmap"
	keyProcMap        = "pmix.pmap"
	keyLocalSize      = "pmix.local.size"
	keyLocalPeers     = "pmix.lpeers"
	keyOversubscribed = "pmix.ndosub"
	keyTmpdir         = "pmix.tmpdir"
	keyNsdir          = "pmix.nsdir"
	keyRMCleans       = "pmix.tdir.rmclean"
	keyAppArray       = "pmix.app.arr"
	keyAppNum         = "pmix.appnum"
	keyAppSize        = "pmix.app.size"
	keyAppLeader      = "pmix.aldr"
	keyAppArgv        = "pmix.app.argv"
	keyWdir           = "pmix.wdir"
	keyProcArray      = "pmix.pdata"
	keyRank           = "pmix.rank"
	keyLocalRank      = "pmix.lrank"
	keyNodeRank       = "pmix.nrank"
	keyNodeID         = "pmix.nodeid"
	keyCPUSet         = "pmix.cpuset"
	keyLocality       = "pmix.locstr"
	keyKeepFQDN       = "pmix.fqdn"
	keyCollect        = "pmix.collect"
	keyLocalStatus    = "pmix.loc.col.st"
	keyGroupContext   = "pmix.grp.ctxid"
	keyGroupMembers   = "pmix.grp.mbrs"
	keyGroupData      = "pmix.grp.endpt"
	keyGroupInfo      = "pmix.grp.info"
	keyHost           = "pmix.host"
	keyHostFile       = "pmix.hostfile"
	keyAddHost        = "pmix.addhost"
	keyAddHostFile    = "pmix.addhostfile"
	keyPersistence    = "pmix.persist"
	keyWait           = "pmix.wait"
	keyTimeout        = "pmix.timeout"
	keyCountSets      = "pmix.qry.psetnum"
	keySetNames       = "pmix.qry.psets"
	keyXMLv1          = "pmix.hwlocxml1"
	keyXMLv2          = "pmix.hwlocxml2"
	keyLocalTopology  = "pmix.ltopo"
	keyParent         = "pmix.parent"
	keySpawned        = "pmix.spawned"
	keyGlobalRank     = "pmix.grank"
	keyAppRank        = "pmix.apprank"
	keyOffset         = "pmix.offset"
	keyNodeSize       = "pmix.node.size"
	keyLocalProcs     = "pmix.lprocs"
	keyLogStdout      = "pmix.log.stdout"
	keyLogStderr      = "pmix.log.stderr"
)
