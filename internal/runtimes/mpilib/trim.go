package mpilib

import (
	"os"
	"slices"
	"strings"

	"tutti/internal/job"
)

// HasNoDevices reports whether the machine lacks every fabric, GPU and kernel-assisted copy device. root is "" except in tests.
func HasNoDevices(root string) bool {
	for dir, isDevice := range map[string]func(string) bool{
		"/dev":                     job.Names("hfi1*", "ipath*", "kgni*", "bxi*", "nvidia*", "kfd", "dxg", "accel*", "xpmem", "knem"),
		"/proc/driver/nvidia/gpus": job.Names("*"), // their device files may not have been made yet
		"/dev/dri":                 job.Names("render*"),
		"/dev/infiniband":          job.Names("*"),
		"/sys/class/infiniband":    job.Names("*"),
		"/sys/class/cxi":           job.Names("*"),
	} {
		entries, _ := os.ReadDir(root + dir)
		if slices.ContainsFunc(entries, func(entry os.DirEntry) bool { return isDevice(entry.Name()) }) {
			return false
		}
	}
	return true
}

// trim returns the settings that spare the libraries their search for devices.
func trim(env, site job.Env) (settings []Setting) {
	const reason = "this node has no fabric, GPU or copy device to look for"
	all := slices.Concat(site, env)
	if slices.ContainsFunc(all, countsOnFabrics) {
		return nil
	}
	for _, skip := range [][2]string{{"pml", "ucx,cm"}, {"mtl", "psm,psm2,ofi"}, {"btl", "ofi,uct,usnic,openib"}, {"osc", "ucx"}, {"coll", "ucc"}} {
		name, excluded := "OMPI_MCA_"+skip[0], strings.Split(skip[1], ",")
		// A variable replaces the files' value, so their exclusions must be repeated in it.
		for _, entry := range all.Only(job.Names(name)) {
			list, excludes := strings.CutPrefix(strings.TrimPrefix(entry, name+"="), "^")
			if !excludes {
				return nil // components were chosen by name
			}
			excluded = append(excluded, strings.Split(strings.ReplaceAll(list, " ", ""), ",")...)
		}
		slices.Sort(excluded)
		settings = append(settings, Setting{name, "^" + strings.Trim(strings.Join(slices.Compact(excluded), ","), ","), reason})
	}
	return append(settings, Setting{"UCX_MEM_EVENTS", "no", reason})
}
