package mpilib

import (
	"bytes"
	"slices"
)

// Symptom is an error text of some library, and what it means.
type Symptom struct {
	// Marks all occur in one line of that text.
	Marks []string
	// Sample is a whole line that the library really printed.
	Sample      string
	Cause, Cure string
	// Refusal marks a capability that the library lacks. It is explained at once, since the program may carry on.
	Refusal bool
	// Hangs marks an error after which the job may never end, so that it too is explained at once.
	Hangs bool
	// FollowsDeath marks an error that a rank also prints when its peer has died, and which then explains nothing.
	FollowsDeath bool
}

// Symptoms is the table of known error texts. Causes come before the errors that they lead to.
func Symptoms() []Symptom {
	return slices.Concat(refusals(), closedDescriptors(), craySymptoms(), libraryFaults(), faults())
}

func closedDescriptors() []Symptom {
	const (
		closedPMI = "a wrapper has closed the descriptor through which the program reaches tutti, as Python's " +
			"subprocess and sudo do"
		portCure = "leave out --pmi-fd, and see that the loopback interface is up"
	)
	return []Symptom{
		{
			Marks:  []string{"]: connect failed with"},
			Sample: "[unset]: connect failed with connection refused",
			Cause:  "the program cannot reach tutti's port, as when a wrapper gives it a network of its own",
			Cure:   "add --pmi-fd, which needs no network",
		},
		{
			Marks:  []string{"PMIU_write error", "fd="},
			Sample: "[cli_0]: PMIU_write error; fd=16 buf=:cmd=init pmi_version=1 pmi_subversion=1",
			Cause:  closedPMI, Cure: portCure,
		},
		{
			Marks:  []string{"write_line error", "fd="},
			Sample: "[cli_0]: write_line error; fd=16 buf=:cmd=init pmi_version=1 pmi_subversion=1",
			Cause:  closedPMI, Cure: portCure,
		},
	}
}

func libraryFaults() []Symptom {
	return []Symptom{
		{
			Marks:  []string{"error while loading shared libraries", "cannot open shared object file"},
			Sample: "./app: error while loading shared libraries: libmesh.so: cannot open shared object file: No such file or directory",
			Cause:  "the program needs a shared library that its node lacks", Cure: "load its module, or add its directory to LD_LIBRARY_PATH; `tutti doctor PROGRAM` checks every node",
		},
		{
			Marks:  []string{"PMIX ERROR: NOT-FOUND", "gds_hash.c"},
			Sample: "[n2:08984] PMIX ERROR: NOT-FOUND in file gds_hash.c at line 3196",
			Cause:  "this Open MPI has its own PMIx 3, which cannot read what libpmix sends it from another node",
			Cure:   "set " + EncodingVariable + "=" + OldEncoding + " before you start tutti",
		},
	}
}

func faults() []Symptom {
	const (
		noService        = "libfabric could not open the NIC; on Slingshot, that means that no enabled service admits this job"
		serviceCure      = "on one node, set FI_PROVIDER=^cxi; `tutti doctor` shows what the site must change"
		shmFull, shmCure = "/dev/shm is too full for the MPI library's shared memory", "remove old files from it, or enlarge it (Docker: --shm-size=1g)"
		unreachable      = "the ranks cannot reach each other on the interface that MPI chose"
		interfaceCure    = "`tutti doctor` names one that works; set it in OMPI_MCA_btl_tcp_if_include, UCX_NET_DEVICES or FI_TCP_IFACE"
	)
	return []Symptom{
		{
			Marks:  []string{"VNI_NOT_FOUND"}, // from openpmix/prrte#2004
			Sample: "Request dest_addr: 32 caddr.nic: 0X19D1 caddr.pid: 1 rxc_id: 0  error: 0x26c450f0 (err: 5, VNI_NOT_FOUND)",
			Cause:  "the ranks are on different Slingshot VNIs", Cure: "set no SLINGSHOT_ variable by hand, and run `tutti doctor` in the same allocation",
		},
		{
			Marks:  []string{"cxip_gen_auth_key failed"},
			Sample: "libfabric:1819:1798215217::cxi:domain:cxip_domain():1849<warn> n1: cxip_gen_auth_key failed: -38:Function not implemented",
			Cause:  noService, Cure: serviceCure,
		},
		{
			Marks:  []string{"library call (fi_domain)"},
			Sample: "Open MPI failed an OFI Libfabric library call (fi_domain).  This is highly",
			Cause:  noService, Cure: serviceCure,
		},
		{
			Marks:  []string{"max locked memory", "ulimit -l"},
			Sample: "[1798215030.414225] [n1:28014:0]          ib_log.c:246  UCX  ERROR ibv_create_cq(cqe=4096) failed: Cannot allocate memory. Please set max locked memory (ulimit -l) to 'unlimited' (current: 64 kbytes)",
			Cause:  "the limit on locked memory is too low for the network card", Cure: "set memlock to unlimited in /etc/security/limits.conf, and LimitMEMLOCK=infinity for slurmd",
		},
		{
			Marks:  []string{"not enough space for /dev/shm"},
			Sample: "It appears as if there is not enough space for /dev/shm/vader_segment.n1.0.c7080474.1 (the shared-memory backing",
			Cause:  shmFull, Cure: shmCure,
		},
		{
			Marks:  []string{"Not enough memory to write", "/dev/shm"},
			Sample: "[1798215051.919582] [n1:28902:0]        mm_posix.c:187  UCX  ERROR   Not enough memory to write total of 4292720 bytes. Please check that /dev/shm or the directory you specified has more available memory.",
			Cause:  shmFull, Cure: shmCure,
		},
		{
			Marks:  []string{"Unable to find reachable pairing"},
			Sample: "[n1][[60004,19966],0][btl_tcp_proc.c:266:mca_btl_tcp_proc_create_interface_graph] Unable to find reachable pairing between local and remote interfaces",
			Cause:  unreachable, Cure: interfaceCure,
		},
		{
			Marks:  []string{"Unable to connect to the peer", "btl_tcp"},
			Sample: "[[61953,9008],0][../../../../../../opal/mca/btl/tcp/btl_tcp_endpoint.c:793:mca_btl_tcp_endpoint_start_connect] from n1 to: n2 Unable to connect to the peer 10.81.0.1 on port 1024: Network is unreachable",
			Cause:  unreachable, Cure: interfaceCure, FollowsDeath: true,
		},
		{
			Marks:  []string{"failed to TCP connect to a peer"},
			Sample: "WARNING: Open MPI failed to TCP connect to a peer MPI process.  This",
			Cause:  unreachable, Cure: interfaceCure, Hangs: true, FollowsDeath: true,
		},
		{
			Marks:  []string{"accepted a TCP connection from what appears"},
			Sample: "WARNING: Open MPI accepted a TCP connection from what appears to be a",
			Cause:  unreachable, Cure: interfaceCure, Hangs: true, FollowsDeath: true,
		},
		{
			Marks: []string{MissingPMIx}, Sample: "Component: " + MissingPMIx,
			Cause: "the program uses Open MPI, and tutti found no libpmix", Cure: "install libpmix 4.2 or later, or name one with --libpmix",
		},
		{
			Marks: []string{MissingLoopback}, Sample: "Component: " + MissingLoopback,
			Cause: "the program uses Open MPI, and the loopback interface is down", Cure: LoopbackCure,
		},
		{
			Marks:  []string{"error receiving modex"},
			Sample: "[n1][[32448,15933],0][btl_ofi_module.c:88:mca_btl_ofi_add_procs] error receiving modex",
			Cause:  "a rank could not open the network, so its peers found no address for it", Cure: "`tutti doctor` checks the network; on Slingshot, the usual cause is a disabled service",
		},
	}
}

func refusals() []Symptom {
	return []Symptom{
		{
			Marks: []string{"MPID_Comm_spawn_multiple(", "Error in spawn call"}, Sample: "MPID_Comm_spawn_multiple(86): Error in spawn call",
			Cause: "MPI_Comm_spawn failed in the MPI library: MPICH 4.0 cannot spawn over UCX",
			Cure:  "use a later MPICH, or one built with ch4:ofi", Refusal: true,
		},
		{
			Marks:  []string{"not supported with ucx netmod"},
			Sample: "MPIDI_UCX_get_local_upids(31): The function is currently not supported with ucx netmod",
			Cause:  "MPI_Open_port failed in the MPI library: this MPICH has no ports over UCX",
			Cure:   "use a later MPICH, or one built with ch4:ofi", Refusal: true,
		},
		{
			Marks: []string{"no space for port_name"}, Sample: "MPID_Open_port(246)...: no space for port_name tag",
			Cause: "MPI_Open_port failed in the MPI library: a UCX address does not fit in a port name",
			Cure:  "set MPIR_CVAR_CH4_NETMOD=ofi", Refusal: true,
		},
		{
			Marks: []string{"variable:", "btl_tcp_if_exclude"}, Sample: "Second variable: btl_tcp_if_exclude",
			Cause:   "Open MPI has turned TCP off, because it was given interfaces both to include and to exclude",
			Cure:    "tutti includes some unless it sees your list; set that with -x",
			Refusal: true,
		},
		{
			Marks:  []string{"PMIX ERROR", "pmix_client_group.c"},
			Sample: "[vm:19103] PMIX ERROR: PMIX_ERR_BAD_PARAM in file client/pmix_client_group.c at line 1125",
			Cause:  "MPI_Comm_create_from_group failed: the libpmix that tutti found is too old for the program's",
			Cure:   "name the program's own libpmix with --libpmix, or put its Open MPI first on PATH", Refusal: true,
		},
	}
}

// Recognise returns the indexes of the symptoms that some output shows.
func Recognise(symptoms []Symptom, text []byte) (found []int) {
	for i, symptom := range symptoms {
		for rest := text; ; {
			at := bytes.Index(rest, []byte(symptom.Marks[0]))
			if at < 0 {
				break
			}
			line, after, _ := bytes.Cut(rest[bytes.LastIndexByte(rest[:at], '\n')+1:], []byte{'\n'})
			if rest = after; !slices.ContainsFunc(symptom.Marks, func(mark string) bool { return !bytes.Contains(line, []byte(mark)) }) {
				found = append(found, i)
				break
			}
		}
	}
	return found
}
