package mpilib

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"tutti/internal/job"
	"tutti/test/testenv"
)

func TestUserAndSiteSettingsWin(t *testing.T) {
	names := func(c Circumstances, env job.Env) (all []string) {
		for _, setting := range Settings(c, env) {
			all = append(all, setting.Name)
		}
		return all
	}
	c := Circumstances{HavePMIx: true, OneNode: true}
	if got := names(c, job.Env{"MPIR_CVAR_PMI_VERSION=2"}); slices.Contains(got, "MPIR_CVAR_PMI_VERSION") || !slices.Contains(got, "OMPI_MCA_btl_tcp_if_include") {
		t.Errorf("got %q", got)
	}
	c.Site = ParseParameters("# pml = ucx\r\n\r\nbtl_tcp_if_exclude = docker0 # why\r\n--mca a b -x C\n")
	if !slices.Equal(c.Site, job.Env{"OMPI_MCA_btl_tcp_if_exclude=docker0", "OMPI_MCA_a=b", "C"}) || slices.Contains(names(c, nil), "OMPI_MCA_btl_tcp_if_include") {
		t.Errorf("got %q with %q", names(c, nil), c.Site)
	}
}

func TestEachSampleShowsItsOwnSymptom(t *testing.T) {
	table := Symptoms()
	for i, symptom := range table {
		if found := Recognise(table, []byte("before\n"+symptom.Sample+"\nafter")); !slices.Equal(found, []int{i}) {
			t.Errorf("%s: got %v", symptom.Sample, found)
		}
	}
	if found := Recognise(table, []byte("PMIX ERROR\npmix_client_group.c\n")); len(found) > 0 {
		t.Errorf("marks on different lines gave %v", found)
	}
}

func TestLibrariesAndSearchPathsAreRead(t *testing.T) {
	gcc, dir := testenv.Tool(t, "gcc"), t.TempDir()
	for tags, want := range map[string]object{
		"--enable-new-dtags":  {needed: []string{"libresolv.so.2", "libc.so.6"}, runpath: []string{dir + "/lib", "/" + strings.Repeat("x", 5000)}},
		"--disable-new-dtags": {needed: []string{"libresolv.so.2", "libc.so.6"}, rpath: []string{dir + "/lib", "/" + strings.Repeat("x", 5000)}},
	} {
		cmd := exec.Command(gcc, "-xc", "-", "-o", dir+"/program", "-Wl,--no-as-needed,"+tags+",-rpath,$ORIGIN/lib:/"+strings.Repeat("x", 5000), "-lresolv")
		cmd.Stdin = strings.NewReader("int main() {}")
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		if got := readObject(dir + "/program"); !reflect.DeepEqual(got, want) {
			t.Errorf("with %s, got %.200v", tags, got)
		}
	}
}

func TestDamagedProgramYieldsOnlyItsOwnText(t *testing.T) {
	whole, err := os.ReadFile(testenv.Tool(t, "true"))
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), "program")
	rapid.Check(t, func(t *rapid.T) {
		damaged := slices.Clone(whole)
		for range 3 { // the table of sections is at the end
			damaged[len(damaged)-1-rapid.IntRange(0, 2000).Draw(t, "where")] = rapid.Byte().Draw(t, "byte")
		}
		if err := os.WriteFile(path, damaged, 0o600); err != nil {
			t.Fatal(err)
		}
		for _, name := range readObject(path).needed {
			if !bytes.Contains(damaged, []byte(name+"\x00")) {
				t.Errorf("%q is not in the file", name)
			}
		}
	})
}

func TestAParameterFileMayBeginWithAByteOrderMark(t *testing.T) {
	path := t.TempDir() + "/mca-params.conf"
	err := os.WriteFile(path, []byte("\ufeffpml = ucx\r\n"), 0o600)
	if err != nil {
		t.Fatal(err)
	}

	got := readParameters(path).Get("OMPI_MCA_pml")
	if got != "ucx" {
		t.Errorf("got %q, want ucx", got)
	}
}
