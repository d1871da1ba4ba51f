package cxi

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// sysfs makes a directory of one-line files.
func sysfs(t *testing.T, files map[string]string) string {
	t.Helper()
	root := t.TempDir() + "/"
	for name, line := range files {
		err := os.MkdirAll(filepath.Dir(root+name), 0o700)
		if err == nil {
			err = os.WriteFile(root+name, []byte(line+"\n"), 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return root
}

func TestOnlyAStatedFaultCountsAgainstANIC(t *testing.T) {
	got := nicsIn(sysfs(t, map[string]string{
		"cxi0/device/properties/link":   "up",
		"cxi0/device/properties/pct_eq": "0",
		"cxi1/device/properties/link":   "Down",
		"cxi1/device/properties/pct_eq": "1",
		"cxi2/device/local_cpulist":     "0-15",
	}))

	want := []NIC{{Name: "cxi0", NoRetryHandler: true}, {Name: "cxi1", LinkDown: true}, {Name: "cxi2", CPUs: "0-15"}}
	if !slices.Equal(got, want) {
		t.Errorf("got %+v", got)
	}
}

func TestDefaultServiceUnderEitherNameOfTheModule(t *testing.T) {
	for _, c := range []struct {
		module, disabled string
		want             bool
	}{
		{"cxi_ss1", "N", true},
		{"cxi_core", "N", true},
		{"cxi_ss1", "Y", false},
		{"other", "N", false},
	} {
		dir := sysfs(t, map[string]string{c.module + "/parameters/disable_default_svc": c.disabled})
		if defaultEnabledIn(dir) != c.want {
			t.Errorf("%s with %s does not give %v", c.module, c.disabled, c.want)
		}
	}
}

func TestCredentialsSurviveTheirVariables(t *testing.T) {
	credentials := Credentials{VNIs: "70,80", Devices: "cxi0,cxi1", Services: "4,5"}
	env := map[string]string{}
	for _, entry := range credentials.Variables() {
		name, value, _ := strings.Cut(entry, "=")
		env[name] = value
		if !PerStep(name) {
			t.Errorf("%s would be forwarded to other nodes", name)
		}
	}

	got := ReadCredentials(func(name string) string { return env[name] })
	if got != credentials || got.VNI() != "70" {
		t.Errorf("got %+v with VNI %s", got, got.VNI())
	}
	if PerStep("FI_CXI_RX_MATCH_MODE") {
		t.Error("a user's tuning would not be forwarded")
	}
}

func TestCompleteCredentialsHaveAServiceForEachDevice(t *testing.T) {
	for credentials, want := range map[Credentials]bool{
		{"70", "cxi0,cxi1", "4,5"}: true,
		{"70", "cxi0,cxi1", "4"}:   false,
		{"", "cxi0", "4"}:          false,
		{"70", "", ""}:             false,
	} {
		if credentials.Complete() != want {
			t.Errorf("%+v does not give %v", credentials, want)
		}
	}
}
