package hwloc

import (
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"tutti/internal/job"
	"tutti/internal/job/topo"
	"tutti/test/testenv"
)

// withCards returns a machine of two packages, with a CPU and some PCI devices in each.
func withCards(first, second string) job.Machine {
	sets := func(cpus int) string {
		return fmt.Sprintf(`cpuset="%#x" complete_cpuset="%#[1]x" nodeset="0x1" complete_nodeset="0x1"`, cpus)
	}
	pack := func(index int, cards string) string {
		const form = `<object type="Package" os_index="%d" %s><object type="PU" os_index="%[1]d" %[2]s/>%s</object>`
		return fmt.Sprintf(form, index, sets(1<<index), cards)
	}

	text := "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<topology version=\"2.0\">\n" +
		`<object type="Machine" os_index="0" allowed_cpuset="0x3" allowed_nodeset="0x1" ` + sets(3) + `>` +
		`<object type="NUMANode" os_index="0" ` + sets(3) + `/>` +
		pack(0, first) + pack(1, second) + "</object></topology>\n"
	return job.Machine{XML: []byte(text)}
}

func card(bus, class, id string) string {
	const form = `<object type="PCIDev" pci_busid="0000:%s:00.0" pci_type="%s [%s] [0000:0000] 00"/>`
	return fmt.Sprintf(form, bus, class, id)
}

func TestDevicesAreInPCIOrder(t *testing.T) {
	first := card("81", "0302", "10de:20b0") + card("02", "0300", "1002:7340")
	second := card("41", "0302", "10de:20b0") + card("42", "0200", "17db:0501")
	machine, _ := describe(t, withCards(first, second))

	a100 := func(index int, address string, cpu int) topo.Device {
		return topo.Device{
			Index: index, Vendor: topo.NVIDIA, Product: 0x20b0, Class: topo.ThreeD,
			Address: address, Near: topo.SetOf(cpu),
		}
	}
	gpus := []topo.Device{
		{Vendor: topo.AMD, Product: 0x7340, Class: topo.VGA, Address: "0000:02:00.0", Near: topo.SetOf(0)},
		a100(1, "0000:41:00.0", 1),
		a100(2, "0000:81:00.0", 0),
	}
	nics := []topo.Device{{Vendor: 0x17db, Product: 0x501, Class: 0x200, Address: "0000:42:00.0", Near: topo.SetOf(1)}}
	if !reflect.DeepEqual(machine.GPUs, gpus) || !reflect.DeepEqual(machine.NICs, nics) {
		t.Errorf("got %+v and %+v", machine.GPUs, machine.NICs)
	}
}

func TestConsoleChipsAndNPUsAreNoGPUs(t *testing.T) {
	machine, _ := describe(t, withCards(card("01", "0300", "1002:515e"), card("02", "1200", "8086:7d1d")))
	if len(machine.GPUs) > 0 {
		t.Errorf("got %+v", machine.GPUs)
	}
}

func TestBadDescriptionsAreRefused(t *testing.T) {
	lib, err := Open(Soname)
	testenv.Need(t, err == nil, "hwloc")

	for want, machine := range map[string]job.Machine{
		"is not XML that hwloc can read":  {XML: []byte("hosts\n")},
		`"shelf:2" is neither a file nor`: {Synthetic: "shelf:2"},
	} {
		_, err = lib.Load(machine, false)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestOtherLibrariesAreNotTakenForHwloc(t *testing.T) {
	lib, err := Open(Soname)
	testenv.Need(t, err == nil, "hwloc")

	for path, want := range map[string]bool{Soname: true, "libc.so.6": false, "/absent.so": false} {
		_, err = Open(path)
		if (err == nil) != want || lib.IsUsedBy(path) != want {
			t.Errorf("%s: Open gave %v, and IsUsedBy %v", path, err, lib.IsUsedBy(path))
		}
	}
}

func TestSkipPluginsSparesWhatIsNeeded(t *testing.T) {
	const variable = "HWLOC_PLUGINS_BLACKLIST"
	t.Setenv(variable, "mine")
	SkipPlugins(false, false)
	if os.Getenv(variable) != "mine" {
		t.Errorf("the user's list became %s", os.Getenv(variable))
	}

	for _, devices := range []bool{true, false} {
		_ = os.Unsetenv(variable)
		foreignXML := !devices
		SkipPlugins(devices, foreignXML)

		got := os.Getenv(variable)
		if strings.Contains(got, "hwloc_pci") == devices || strings.Contains(got, "libxml") == foreignXML {
			t.Errorf("with devices %v and foreign XML %v, it skips %s", devices, foreignXML, got)
		}
	}
}
