package config

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"tutti/internal/job"
)

// Stored files must go on opening. An earlier release took these settings in config.toml and did nothing with them,
// and elsewhere they are refused.
var (
	isIdleKey = job.Names(
		"arch", "file", "soft", "initial-errhandler", "launch-agent", "report-child-jobs-separately", "report-pid",
		"report-uri", "umask",
	)
	isIdleParameter = job.Names(
		"hwloc_base_topo_file", "hwloc_base_use_topo_file", "hwloc_use_topo_file", "rmaps_base_topology",
		"orte_allowed_exit_without_sync", "orte_launch_agent", "orte_max_vm_size", "orte_report_child_jobs_separately",
		"orte_server", "pmix_server_uri", "orte_set_default_slots_override", "orte_xml_file", "orte_xml_output",
		"orte_xterm", "ras_base_multiplier", "ras_simulator_num_nodes", "ras_slurm_enable_dyn_alloc",
		"ras_testrm_hostfile", "rmaps_resilient_fault_grp_file", "state_base_autorestart", "state_base_notify_errors",
	)
	mayBeEmpty = job.Names("bind-to", "bindto", "cpu-bind")
)

// migrate brings a config.toml of an earlier release up to date, so that it starts the job that it started then.
func migrate(entries []Entry) (kept []Entry, warnings []string) {
	for _, entry := range entries {
		key := strings.ToLower(entry.Key)
		warn := func(name string) {
			warnings = append(warnings, fmt.Sprintf("%s: %s has no effect in tutti; remove it", entry.Origin, name))
		}

		switch {
		case key == "ssh-only", mayBeEmpty(key) && slices.Equal(entry.Values, []string{""}):
		case isIdleKey(key):
			warn(key)
		case strings.HasSuffix(key, "mca"):
			entry.Values = withoutIdleParameters(entry.Values, warn)
			if len(entry.Values) > 0 {
				kept = append(kept, entry)
			}
		default:
			kept = append(kept, entry)
		}
	}
	return kept, warnings
}

// withoutIdleParameters takes values of the form "NAME VALUE".
func withoutIdleParameters(values []string, warn func(name string)) (kept []string) {
	for _, value := range values {
		name, _, _ := strings.Cut(value, " ")
		if isIdleParameter(strings.Replace(name, "prte_", "orte_", 1)) {
			warn(name)
			continue
		}
		kept = append(kept, value)
	}
	return kept
}

// quoteTimesAndFractions keeps such values as they were typed, which is how stored files mean them. The decoder would
// refuse a timeout of 48:00:00, read 01:30 as an hour and a half and not as 90 seconds, and shorten a name such as
// 1.10. The text must be valid TOML, and keeps its lines.
func quoteTimesAndFractions(text string) string {
	const bareWord = `[\w:.+-]+(?: \d[\w:.+-]*)?` // A space may part a date from its time.
	token := regexp.MustCompile(stringOrComment + "|" + bareWord)
	timeOrFraction := regexp.MustCompile(`^[+-]?(?:inf$|nan$|\d[\d_]*[-:.eE])`)

	return token.ReplaceAllStringFunc(text, func(word string) string {
		if !timeOrFraction.MatchString(word) {
			return word
		}
		return `"` + strings.ReplaceAll(word, "_", "") + `"`
	})
}
