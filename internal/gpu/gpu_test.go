package gpu

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"tutti/internal/job"
	"tutti/internal/topo"
)

// No GPU is at hand, so the drivers' files are written here.
func TestGranted(t *testing.T) {
	root := t.TempDir()
	write := func(path, text string) {
		_ = os.MkdirAll(filepath.Dir(filepath.Join(root, path)), 0o755)
		if err := os.WriteFile(filepath.Join(root, path), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	var nvidia, amd []topo.Device
	for i := range 4 {
		address := fmt.Sprintf("0000:%02x:00.0", 0x10*(i+1))
		nvidia, amd = append(nvidia, topo.Device{Index: i, Vendor: topo.NVIDIA, Address: address}), append(amd, topo.Device{Index: i, Vendor: topo.AMD, Address: address})
		write("proc/driver/nvidia/gpus/"+address+"/information", fmt.Sprintf("GPU UUID: \t GPU-u%d\nDevice Minor: \t %d\n", i, i))
		write(fmt.Sprintf("sys/class/kfd/kfd/topology/nodes/%d/properties", 11-i), fmt.Sprintf("location_id %d\ndomain 0\ndrm_render_minor 128\n", 0x1000*(i+1)))
	}
	for _, file := range []string{"dev/nvidia2", "dev/nvidia3", "dev/dri/renderD128"} {
		write(file, "")
	}
	for _, c := range []struct {
		gpus            []topo.Device
		root, env, want string
	}{
		{nvidia, "", "", "0=0 1=1 2=2 3=3"},
		{nvidia, "", "CUDA_VISIBLE_DEVICES=3,1", "1=1 3=3"},
		{nvidia, "", "CUDA_VISIBLE_DEVICES=", ""},
		{nvidia, "", "CUDA_VISIBLE_DEVICES=2,-1,3", "2=2"},
		{nvidia, root, "CUDA_VISIBLE_DEVICES=0,1", "2=0 3=1"}, // the first two are denied, as by a cgroup
		{nvidia, root, "CUDA_VISIBLE_DEVICES=GPU-u3", "3=GPU-u3"},
		{amd, root, "", "0=3 1=2 2=1 3=0"},
		{amd, "", "ROCR_VISIBLE_DEVICES=2,3 HIP_VISIBLE_DEVICES=1", "3=3"},
	} {
		var got []string
		for _, device := range Granted(c.gpus, strings.Fields(c.env), c.root) {
			got = append(got, fmt.Sprintf("%d=%s", device.Index, device.Name))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %q, want %q", c.env, got, c.want)
		}
	}
	if env := Confine(job.Env{"HIP_VISIBLE_DEVICES=1"}, []topo.Device{{Vendor: topo.AMD, Name: "3"}}); fmt.Sprint(env) != "[ROCR_VISIBLE_DEVICES=3]" {
		t.Errorf("got %q", env)
	}
}
