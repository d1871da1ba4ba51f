// Package cxi knows HPE Slingshot's NICs, services and VNIs. It uses only the standard library, because tutti-vnid runs it as root.
package cxi

import (
	"slices"
	"strconv"
	"strings"
)

// DefaultService is the id of the service that the driver makes for everyone.
const DefaultService = 1

// Service lets some users use some VNIs on one NIC.
type Service struct {
	ID              int
	Enabled, System bool
	// Restricted means that only its members may use it.
	Restricted bool
	UIDs, GIDs []int
	// Namespace is the inode of a network namespace whose processes are members, or 0.
	Namespace int
	// VNIs is empty for a service that allows any. Of a range it holds the first, which is the one that libfabric takes.
	VNIs    []int
	IsRange bool
}

// ParseServices reads the output of `cxi_service list -v`, in the formats before and after release 13.1.
func ParseServices(text string) []Service {
	var services []Service
	for line := range strings.Lines(text) {
		label, value, _ := strings.Cut(line, ":")
		label, words := strings.TrimSpace(strings.TrimPrefix(strings.TrimSpace(label), "--->")), strings.Fields(value)
		if len(words) == 0 {
			continue
		}
		if id, err := strconv.Atoi(words[0]); err == nil && label == "ID" {
			services = append(services, Service{ID: id})
		} else if len(services) > 0 {
			services[len(services)-1].read(label, words)
		}
	}
	return services
}

func (s *Service) read(label string, words []string) {
	switch label {
	case "Enabled":
		s.Enabled = words[0] == "Yes"
	case "System Service":
		s.System = words[0] == "Yes"
	case "Restricted Members":
		s.Restricted = words[0] == "Yes"
	case "Valid Members":
		for _, word := range words {
			kind, number, _ := strings.Cut(word, "=")
			if id, err := strconv.Atoi(number); err == nil && kind == "uid" {
				s.UIDs = append(s.UIDs, id)
			} else if err == nil && kind == "gid" {
				s.GIDs = append(s.GIDs, id)
			} else if err == nil && kind == "netns" {
				s.Namespace = id
			}
		}
	case "VNIs", "Valid VNIs":
		for _, word := range words {
			first, _, isRange := strings.Cut(word, "-")
			if vni, err := strconv.Atoi(first); err == nil {
				s.VNIs, s.IsRange = append(s.VNIs, vni), s.IsRange || isRange
			}
		}
	}
}

// Fallback returns the VNI on which libfabric would put a user who is given no service, or 0 if there is none.
// It prefers a service of the network namespace's (from release 2.5), then of the user's, then of the group's, then an
// open one, and of each kind the last.
func Fallback(services []Service, caller Caller) int {
	const anyVNI = 10 // FI_CXI_DEFAULT_VNI
	for _, admits := range []func(Service) bool{
		func(s Service) bool { return s.Restricted && s.Namespace != 0 && s.Namespace == caller.Namespace },
		func(s Service) bool { return s.Restricted && slices.Contains(s.UIDs, caller.UID) },
		func(s Service) bool { return s.Restricted && slices.Contains(s.GIDs, caller.GID) },
		func(s Service) bool { return !s.Restricted },
	} {
		for _, s := range slices.Backward(services) {
			if s.Enabled && !s.System && admits(s) {
				return append(slices.Clip(s.VNIs), anyVNI)[0]
			}
		}
	}
	return 0
}

// ParseTotals reads how much the NIC has of each resource, such as "LEs", from the head of the same output.
func ParseTotals(text string) map[string]int {
	_, table, _ := strings.Cut(text, "Total Device Resources")
	table, _, _ = strings.Cut(table, "ID:")

	totals := map[string]int{}
	for line := range strings.Lines(table) {
		resource, value, _ := strings.Cut(line, ":")
		total, err := strconv.ParseUint(strings.TrimSpace(value), 10, 16)
		if err == nil {
			totals[strings.TrimSpace(resource)] = int(total)
		}
	}
	return totals
}
