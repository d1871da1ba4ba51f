package cxi

import (
	"os"
	"slices"
	"strings"
	"syscall"
)

// NIC is one Slingshot card.
type NIC struct {
	Name                     string
	LinkDown, NoRetryHandler bool
	// CPUs is the list of the CPUs nearest to it.
	CPUs string
	// Fallback is the VNI that a rank without credentials would get on it, or 0.
	Fallback int
}

// NICs lists the node's cards. On a node with none, that costs one failed directory read.
func NICs() []NIC { return nicsIn("/sys/class/cxi/") }

func nicsIn(classDir string) []NIC {
	entries, _ := os.ReadDir(classDir)
	var nics []NIC
	for _, entry := range entries {
		read := func(file string) string {
			text, _ := os.ReadFile(classDir + entry.Name() + "/device/" + file)
			return strings.ToLower(strings.TrimSpace(string(text)))
		}
		nics = append(nics, NIC{
			Name: entry.Name(), LinkDown: slices.Contains([]string{"down", "0"}, read("properties/link")),
			NoRetryHandler: read("properties/pct_eq") == "0", CPUs: read("local_cpulist"),
		})
	}
	return nics
}

// DefaultEnabledAtLoad reads the module's parameter. Only cxi_service knows whether that still holds.
func DefaultEnabledAtLoad() bool { return defaultEnabledIn("/sys/module/") }

func defaultEnabledIn(moduleDir string) bool {
	for _, module := range []string{"cxi_ss1", "cxi_core"} {
		text, err := os.ReadFile(moduleDir + module + "/parameters/disable_default_svc")
		if err == nil {
			return strings.HasPrefix(string(text), "N")
		}
	}
	return false
}

// Credentials are the values of the three variables from which libfabric takes its service.
type Credentials struct{ VNIs, Devices, Services string }

// ReadCredentials reads them from an environment.
func ReadCredentials(get func(string) string) Credentials {
	return Credentials{get("SLINGSHOT_VNIS"), get("SLINGSHOT_DEVICES"), get("SLINGSHOT_SVC_IDS")}
}

// Variables is the inverse of ReadCredentials.
func (c Credentials) Variables() []string {
	return []string{"SLINGSHOT_VNIS=" + c.VNIs, "SLINGSHOT_DEVICES=" + c.Devices, "SLINGSHOT_SVC_IDS=" + c.Services}
}

// Complete reports whether libfabric will use them. With less, it picks some other service in silence.
func (c Credentials) Complete() bool {
	return c.VNIs != "" && c.Devices != "" && c.Services != "" && strings.Count(c.Devices, ",") == strings.Count(c.Services, ",")
}

// VNI returns the one that is used, the first.
func (c Credentials) VNI() string {
	first, _, _ := strings.Cut(c.VNIs, ",")
	return first
}

// PerStep tells the variables that hold for one step on one node, and so must never be forwarded.
func PerStep(name string) bool {
	// Slurm sets these for collectives. The others of their families are the user's.
	collectives := []string{
		"FI_CXI_COLL_JOB_ID", "FI_CXI_COLL_JOB_STEP_ID", "FI_CXI_COLL_MCAST_TOKEN", "FI_CXI_COLL_FABRIC_MGR_URL",
		"FI_CXI_HWCOLL_ADDRS_PER_JOB", "FI_CXI_HWCOLL_MIN_NODES",
	}
	return strings.HasPrefix(name, "SLINGSHOT_") || slices.Contains(collectives, name)
}

// State is what an agent has found out about its node.
type State struct {
	NICs        []NIC
	Credentials Credentials
	// Trouble is why tutti-vnid, though it runs, gave nothing.
	Trouble string
}

// Working lists the NICs that libfabric will use.
func (s State) Working() []NIC {
	return slices.DeleteFunc(slices.Clone(s.NICs), func(nic NIC) bool { return nic.LinkDown || nic.NoRetryHandler })
}

// Caller is what a service may know its members by.
type Caller struct {
	UID, GID int
	// Namespace is the inode of the network namespace, or 0.
	Namespace int
}

// Self describes this process, and so the ranks that it starts.
func Self() Caller {
	var namespace syscall.Stat_t
	_ = syscall.Stat("/proc/self/ns/net", &namespace)
	return Caller{UID: os.Geteuid(), GID: os.Getegid(), Namespace: int(namespace.Ino)}
}
