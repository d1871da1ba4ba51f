package pmix

import (
	"fmt"
	"path/filepath"
	"testing"
	"unsafe"

	"tutti/test/testenv"
)

func TestDeclarationsMatchTheHeaders(t *testing.T) {
	want := map[string]int64{
		"sizeof(pmix_proc_t)": int64(unsafe.Sizeof(cProc{})), "offsetof(pmix_proc_t, rank)": int64(unsafe.Offsetof(cProc{}.rank)),
		"sizeof(pmix_value_t)": int64(unsafe.Sizeof(cValue{})), "offsetof(pmix_value_t, data)": int64(unsafe.Offsetof(cValue{}.data)),
		"sizeof(pmix_info_t)": int64(unsafe.Sizeof(cInfo{})), "offsetof(pmix_info_t, value)": int64(unsafe.Offsetof(cInfo{}.value)),
		"offsetof(pmix_info_t, flags)": int64(unsafe.Offsetof(cInfo{}.flags)),
		"sizeof(pmix_data_array_t)":    int64(unsafe.Sizeof(cDataArray{})), "offsetof(pmix_data_array_t, array)": int64(unsafe.Offsetof(cDataArray{}.items)),
		"sizeof(pmix_topology_t)": int64(unsafe.Sizeof(cTopology{})),
		fmt.Sprintf("sizeof(pmix_server_module_t) <= %d", unsafe.Sizeof(cModule{})): 1,

		"PMIX_RANK_WILDCARD": rankWildcard,
		"PMIX_SUCCESS":       int64(success), "PMIX_OPERATION_SUCCEEDED": int64(operationSucceeded), "PMIX_ERR_NOT_SUPPORTED": int64(errNotSupported),
		"PMIX_ERR_UNREACH": int64(errUnreachable), "PMIX_ERR_NOT_FOUND": int64(errNotFound), "PMIX_GROUP_CONSTRUCT": groupConstruct,
		"PMIX_SIZE": int64(typeSize), "PMIX_STATUS": int64(typeStatus), "PMIX_PROC": int64(typeProc), "PMIX_BYTE_OBJECT": int64(typeBytes),
		"sizeof(pmix_data_buffer_t)": int64(unsafe.Sizeof(cBuffer{})), "offsetof(pmix_data_buffer_t, bytes_used)": int64(unsafe.Offsetof(cBuffer{}.used)),
		"PMIX_ERR_TIMEOUT": int64(errTimeout), "PMIX_ERR_DUPLICATE_KEY": int64(errDuplicateKey), "PMIX_ERR_JOB_FAILED_TO_LAUNCH": int64(errFailedToLaunch),
		"PMIX_ERR_PROC_TERM_WO_SYNC": int64(errEndedUnfinalized), "PMIX_RANGE_LOCAL": rangeLocal,
		"PMIX_GLOBAL": scopeGlobal, "PMIX_PERSIST": int64(typePersistence), "PMIX_PERSIST_FIRST_READ": persistFirstRead, "sizeof(pmix_query_t)": int64(unsafe.Sizeof(cQuery{})),
		"sizeof(pmix_app_t)": int64(unsafe.Sizeof(cApp{})), "offsetof(pmix_app_t, maxprocs)": int64(unsafe.Offsetof(cApp{}.count)),
		"sizeof(pmix_pdata_t)": int64(unsafe.Sizeof(cPData{})), "offsetof(pmix_pdata_t, key)": int64(unsafe.Offsetof(cPData{}.key)),
		"PMIX_BOOL": int64(typeBool), "PMIX_STRING": int64(typeString), "PMIX_UINT16": int64(typeUint16), "PMIX_UINT32": int64(typeUint32),
		"PMIX_INFO": int64(typeInfo), "PMIX_DATA_ARRAY": int64(typeDataArray), "PMIX_PROC_RANK": int64(typeRank), "PMIX_TOPO": int64(typeTopology),
	}
	for field, slot := range map[string]int64{
		"client_connected": slotClientConnected, "client_finalized": slotClientFinalized, "abort": slotAbort,
		"publish": slotPublish, "lookup": slotLookup, "unpublish": slotUnpublish, "spawn": slotSpawn,
		"fence_nb": slotFence, "direct_modex": slotDirectModex, "connect": slotConnect, "disconnect": slotDisconnect,
		"query": slotQuery, "log": slotLog, "job_control": slotJobControl, "group": slotGroup,
	} {
		want["offsetof(pmix_server_module_t, "+field+")"] = 8 * slot
	}
	for macro, key := range map[string]string{
		"SERVER_TMPDIR": keyServerTmpdir, "SYSTEM_TMPDIR": keySystemTmpdir, "SERVER_SHARE_TOPOLOGY": keyShareTopology,
		"TOPOLOGY2": keyTopology, "HOSTNAME": keyHostname, "EVENT_AFFECTED_PROC": keyAffected, "PROCID": keyProcID, "JOBID": keyJobID, "JOB_SIZE": keyJobSize, "MAX_PROCS": keyMaxProcs,
		"CREDENTIAL": keyCredential,
		"UNIV_SIZE":  keyUniverseSize, "JOB_NUM_APPS": keyNumApps, "NUM_NODES": keyNumNodes, "NODE_MAP": keyNodeMap,
		"PROC_MAP": keyProcMap, "LOCAL_SIZE": keyLocalSize, "LOCAL_PEERS": keyLocalPeers, "NODE_OVERSUBSCRIBED": keyOversubscribed,
		"TMPDIR": keyTmpdir, "NSDIR": keyNsdir, "TDIR_RMCLEAN": keyRMCleans, "APP_INFO_ARRAY": keyAppArray, "APPNUM": keyAppNum,
		"APP_SIZE": keyAppSize, "APPLDR": keyAppLeader, "APP_ARGV": keyAppArgv, "WDIR": keyWdir, "PROC_INFO_ARRAY": keyProcArray,
		"RANK": keyRank, "LOCAL_RANK": keyLocalRank, "NODE_RANK": keyNodeRank, "NODEID": keyNodeID, "CPUSET": keyCPUSet,
		"HOSTNAME_KEEP_FQDN": keyKeepFQDN, "LOCAL_COLLECTIVE_STATUS": keyLocalStatus, "GROUP_CONTEXT_ID": keyGroupContext,
		"GROUP_MEMBERSHIP": keyGroupMembers, "GROUP_ENDPT_DATA": keyGroupData, "GROUP_INFO": keyGroupInfo,
		"HOST": keyHost, "HOSTFILE": keyHostFile, "ADD_HOST": keyAddHost, "ADD_HOSTFILE": keyAddHostFile, "PERSISTENCE": keyPersistence,
		"WAIT": keyWait, "TIMEOUT": keyTimeout, "QUERY_NUM_PSETS": keyCountSets, "QUERY_PSET_NAMES": keySetNames,
		"HWLOC_XML_V1": keyXMLv1, "HWLOC_XML_V2": keyXMLv2, "LOCAL_TOPO": keyLocalTopology,
		"PARENT_ID": keyParent, "SPAWNED": keySpawned, "GLOBAL_RANK": keyGlobalRank, "APP_RANK": keyAppRank,
		"NPROC_OFFSET": keyOffset, "NODE_SIZE": keyNodeSize, "LOCAL_PROCS": keyLocalProcs,
		"COLLECT_DATA": keyCollect, "LOCALITY_STRING": keyLocality, "LOG_STDOUT": keyLogStdout, "LOG_STDERR": keyLogStderr,
	} {
		want[fmt.Sprintf("strcmp(PMIX_%s, %q)", macro, key)] = 0
	}
	var flags []string
	dirs, _ := filepath.Glob("/usr/lib/*/pmix2/include")
	for _, dir := range dirs {
		flags = append(flags, "-I"+dir)
	}
	testenv.CheckC(t, []string{"pmix_server.h"}, flags, want)
}

func TestAnEncodingsFunctionsLieWhereTheHeaderSays(t *testing.T) {
	var flags []string
	dirs, _ := filepath.Glob("/usr/lib/*/pmix2/include")
	for _, dir := range dirs {
		flags = append(flags, "-I"+dir, "-I"+dir+"/pmix", "-I"+dir+"/pmix/src/include")
	}

	start := unsafe.Offsetof(cEncoding{}.codec)
	testenv.CheckC(t, []string{"src/mca/bfrops/bfrops.h"}, flags, map[string]int64{
		"offsetof(pmix_bfrops_module_t, version)": int64(unsafe.Offsetof(cEncoding{}.version)),
		"offsetof(pmix_bfrops_module_t, pack)":    int64(start + unsafe.Offsetof(codec{}.pack)),
		"offsetof(pmix_bfrops_module_t, unpack)":  int64(start + unsafe.Offsetof(codec{}.unpack)),

		"offsetof(pmix_bfrops_module_t, copy_payload)": int64(unsafe.Offsetof(cEncoding{}.copyPayload)),
	})
}
