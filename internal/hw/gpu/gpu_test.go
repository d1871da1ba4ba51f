package gpu

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"tutti/internal/job"
	"tutti/internal/job/topo"
)

// machine stands in for a node: the cards that hwloc sees, and its drivers' files. Card i is near CPU i.
type machine struct {
	t     testing.TB
	root  string
	cards []topo.Device
}

func newMachine(t testing.TB) *machine { return &machine{t: t, root: t.TempDir()} }

// plug adds a card on the next of the buses 0x10, 0x20 and so on, and returns its address.
func (m *machine) plug(vendor topo.Vendor, product uint16, class topo.Class) string {
	i := len(m.cards)
	m.cards = append(m.cards, topo.Device{
		Index: i, Vendor: vendor, Product: product, Class: class,
		Address: fmt.Sprintf("0000:%02x:00.0", 0x10*(i+1)), Near: topo.SetOf(i),
	})
	return m.cards[i].Address
}

func (m *machine) write(path, form string, args ...any) {
	m.t.Helper()
	path = filepath.Join(m.root, path)
	err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, fmt.Appendf(nil, form, args...), 0o644))
	if err != nil {
		m.t.Fatal(err)
	}
}

// without takes files away, as a container does. A file that a cgroup denies fails the same check.
func (m *machine) without(patterns ...string) *machine {
	m.t.Helper()
	for _, pattern := range patterns {
		for _, path := range below(m.root, pattern) {
			err := os.RemoveAll(path)
			if err != nil {
				m.t.Fatal(err)
			}
		}
	}
	return m
}

// described returns the machine as --topology gives it.
func (m *machine) described() *machine { return &machine{t: m.t, cards: m.cards} }

func (m *machine) granted(env string) []topo.Device {
	return Granted(m.cards, strings.Fields(env), m.root)
}

// grant is a case. want has NAME@CPU for each GPU.
type grant struct {
	why       string
	machine   *machine
	env, want string
}

func checkGrants(t *testing.T, cases []grant) {
	t.Helper()
	for _, c := range cases {
		var got []string
		for _, device := range c.machine.granted(c.env) {
			got = append(got, device.Name+"@"+device.Near.String())
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s (%s): got %q, want %q", c.why, c.env, got, c.want)
		}
	}
}

// checkConfined compares the environment of a rank that is given the last of a job's GPUs.
func checkConfined(t *testing.T, m *machine, env, want string) {
	t.Helper()
	gpus := m.granted(env)
	got := Confine(strings.Fields(env), gpus[len(gpus)-1:])
	slices.Sort(got)
	if strings.Join(got, " ") != want {
		t.Errorf("under %q a rank gets %q, want %q", env, got, want)
	}
}

func TestADisplayCardDoesNotHideAnotherVendorsAccelerators(t *testing.T) {
	mixed := newMachine(t).withNVIDIA(1, 0x1cb3, topo.VGA).withAMD(2, 1, inFunction)
	checkGrants(t, []grant{
		{"accelerators come first", mixed, "", "0@1 1@2"},
		{"Slurm sets both vendors' lists", mixed, "CUDA_VISIBLE_DEVICES=0 ROCR_VISIBLE_DEVICES=0", "0@1"},
		{"a list chooses its vendor", mixed, "CUDA_VISIBLE_DEVICES=0", "0@0"},
	})
}

// What a rank's runtime makes of its variables must be the very GPUs that it was given.
func TestARanksVariablesSelectItsOwnGPUs(t *testing.T) {
	machines := []*machine{
		newMachine(t).withNVIDIA(4, a100, topo.ThreeD).without("dev/nvidia1"),
		newMachine(t).withAMD(2, 4, inFunction),
		newMachine(t).withIntel(3, max1550, 2),
	}
	names := []string{CUDAList, rocrList, hipList, openCLList, zeList}
	entry := rapid.SampledFrom([]string{"0", "1", "2", "5", "-1", "1.0", "GPU-a2", "GPU-0000000000000a03"})

	rapid.Check(t, func(t *rapid.T) {
		m := rapid.SampledFrom(machines).Draw(t, "machine")
		var env job.Env
		for _, name := range rapid.SliceOfNDistinct(rapid.SampledFrom(names), 0, 2, rapid.ID).Draw(t, "variables") {
			env = append(env, name+"="+strings.Join(rapid.SliceOfN(entry, 1, 3).Draw(t, name), ","))
		}

		for _, given := range Granted(m.cards, env, m.root) {
			seen := Granted(m.cards, Confine(env, []topo.Device{given}), m.root)
			if len(seen) != 1 || seen[0].Index != given.Index || seen[0].Name != given.Name {
				t.Fatalf("under %q, a rank that is given %+v sees %+v", env, given, seen)
			}
		}
	})
}

func FuzzGranted(f *testing.F) {
	m := newMachine(f).withNVIDIA(2, a100, topo.ThreeD).withAMD(1, 2, inFunction).withIntel(1, max1550, 2)
	f.Add("1,GPU-a0", "0,0", "0.1")
	f.Fuzz(func(t *testing.T, cuda, rocr, ze string) {
		seen := map[string]bool{}
		env := job.Env{CUDAList + "=" + cuda, rocrList + "=" + rocr, zeList + "=" + ze}
		for _, device := range Granted(m.cards, env, m.root) {
			if seen[device.Name] {
				t.Fatalf("%q grants %s twice", env, device.Name)
			}
			seen[device.Name] = true
		}
	})
}
