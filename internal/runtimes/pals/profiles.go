package pals

import (
	"cmp"
	"strconv"
	"strings"

	"tutti/internal/hw/cxi"
	"tutti/internal/job"
)

// usualClasses are low latency and best effort. Slurm, Flux and tutti-vnid allow those.
const usualClasses = "0xa"

// profilesOf gives a profile for each NIC. Without credentials there is none, and the library uses the default service.
func profilesOf(env job.Env) ([]profileEntry, error) {
	credentials := cxi.ReadCredentials(env.Get)
	if !credentials.Complete() {
		return nil, nil
	}
	unfit := func(name string) error {
		return job.Errorf("%s=%q does not fit in a launch file", name, env.Get(name)).
			Advise("set no SLINGSHOT_ variable by hand, and run `tutti doctor` in the same allocation")
	}

	classes, err := strconv.ParseUint(cmp.Or(env.Get("SLINGSHOT_TCS"), usualClasses), 0, 32)
	if err != nil {
		return nil, unfit("SLINGSHOT_TCS")
	}

	common := profileEntry{TrafficClasses: uint32(classes)}
	for i, text := range strings.Split(credentials.VNIs, ",") {
		vni, err := strconv.ParseUint(text, 10, 16)
		if err != nil || i >= len(common.VNIs) {
			return nil, unfit("SLINGSHOT_VNIS")
		}
		common.VNIs[i] = uint16(vni)
		common.VNICount++
	}

	var profiles []profileEntry
	services := strings.Split(credentials.Services, ",")
	for i, device := range strings.Split(credentials.Devices, ",") {
		service, err := strconv.ParseUint(services[i], 10, 32)
		if err != nil {
			return nil, unfit("SLINGSHOT_SVC_IDS")
		}
		if device == "" || len(device) >= len(common.Device) {
			return nil, unfit("SLINGSHOT_DEVICES")
		}

		profile := common
		profile.Service = uint32(service)
		copy(profile.Device[:], device)
		profiles = append(profiles, profile)
	}
	return profiles, nil
}
