package config

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"tutti/internal/job"
)

// tree makes files below a new folder.
func tree(t *testing.T, files map[string]string) string {
	t.Helper()
	root := t.TempDir()
	for name, text := range files {
		path := filepath.Join(root, name)
		err := os.MkdirAll(filepath.Dir(path), 0o700)
		if err == nil {
			err = os.WriteFile(path, []byte(text), 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return root
}

func loaded(t *testing.T, root, variables string) string {
	t.Helper()
	found, err := Load(strings.Fields(strings.ReplaceAll(variables, "@", root)))
	if err != nil {
		return err.Error()
	}

	lines := found.Warnings
	for _, file := range found.Files {
		for _, entry := range file.Entries {
			if strings.HasPrefix(entry.Origin, root) {
				lines = append(lines, fmt.Sprint(entry.Origin, " ", entry.Values))
			}
		}
	}
	return strings.ReplaceAll(strings.Join(lines, ", "), root+"/", "")
}

func TestWhichFilesAreReadAndInWhatOrder(t *testing.T) {
	root := tree(t, map[string]string{
		"site": "a = 1", "home/.config/tutti/config.toml": "\ufeff\r\n# b\r\nb = 'x'\r\n", "xdg/tutti/config.toml": "c = true",
		"home/.openmpi/mca-params.conf": "# d\nd = \"ssh -4\"\n-x E", "home/.prte/mca-params.conf": "f=1",
		"mpi/bin/ompi_info": "", "mpi/etc/openmpi-mca-params.conf": "g = 1", "mpi/etc/prte-mca-params.conf": "h = 1",
		"mpi/etc/openmpi-mca-params-override.conf": "i = 1", "broken/tutti/config.toml/file": "",
	})
	const (
		parameters = "home/.openmpi/mca-params.conf:2 [ssh -4], home/.openmpi/mca-params.conf:3 [], " +
			"home/.prte/mca-params.conf:1 [1], "
		user   = parameters + "home/.config/tutti/config.toml:3 [x]"
		prefix = "mpi/etc/openmpi-mca-params.conf:1 [1], mpi/etc/prte-mca-params.conf:1 [1], " +
			"mpi/etc/openmpi-mca-params-override.conf:1 [1]"
	)
	unreadable := "cannot read " + root + "/broken/tutti/config.toml: is a directory"
	t.Chdir(root)
	for variables, want := range map[string]string{
		"HOME=@/home PATH=@/mpi/bin TUTTI_SITE_CONFIG=@/site": prefix + ", site:1 [1], " + user,
		"HOME=@/home XDG_CONFIG_HOME=@/xdg":                   parameters + "xdg/tutti/config.toml:1 [true]",
		"HOME=@/home XDG_CONFIG_HOME=xdg":                     user,
		"HOME=home PATH=mpi/bin":                              "",
		"XDG_CONFIG_HOME=@/broken":                            unreadable,
		"OPAL_PREFIX=@/mpi":                                   prefix,
		"TUTTI_SITE_CONFIG=absent":                            "TUTTI_SITE_CONFIG: cannot read absent: no such file or directory",
	} {
		if got := loaded(t, root, variables); got != want {
			t.Errorf("%s:\n got %s\nwant %s", variables, got, want)
		}
	}
}

func TestAFileThatAnyoneCanChangeIsNotRead(t *testing.T) {
	root := tree(t, map[string]string{"tutti/config.toml": "ssh = './evil'"})
	err := os.Chmod(root+"/tutti/config.toml", 0o666)
	if err != nil {
		t.Fatal(err)
	}
	const want = `tutti/config.toml was not read, since "tutti/config.toml" can be changed by anyone`
	if got := loaded(t, root, "XDG_CONFIG_HOME=@"); got != want {
		t.Errorf("got %s", got)
	}
}

func TestValuesAreGivenAsOnTheCommandLine(t *testing.T) {
	entries, err := ParseTOML("f", "a = 1_000\nb = 0.5\nc = 01:30:00\n\"d\" = [\n'x',\n\"y\\tz\"]\ne = false")
	want := []Entry{
		{Key: "a", Values: []string{"1000"}, Origin: "f:1"}, {Key: "b", Values: []string{"0.5"}, Origin: "f:2"},
		{Key: "c", Values: []string{"01:30:00"}, Origin: "f:3"}, {Key: "d", Values: []string{"x", "y\tz"}, List: true, Origin: "f:4"},
		{Key: "e", Values: []string{"false"}, Boolean: true, Origin: "f:7"},
	}
	if err != nil || !reflect.DeepEqual(entries, want) {
		t.Errorf("got %+v, %v", entries, err)
	}
}

func TestTimesAndFractionsStayAsTheyWereTyped(t *testing.T) {
	for value, want := range map[string][]string{
		"48:00:00 # two days":        {"48:00:00"},
		"01:30":                      {"01:30"},
		"01:12:00:00":                {"01:12:00:00"},
		"1.10":                       {"1.10"},
		"1_0.5e3":                    {"10.5e3"},
		"-inf":                       {"-inf"},
		"0x1e":                       {"30"},
		"2026-01-02 03:04:05":        {"2026-01-02 03:04:05"},
		"[1.0, # it's 2.0\n3.0]":     {"1.0", "3.0"},
		`["\" 1.0", '2.0\', 3.0]`:    {`" 1.0`, `2.0\`, "3.0"},
		"[\"\"\"\n1.0\"\"\"\", 2.0]": {`1.0"`, "2.0"},
	} {
		entries, err := ParseTOML("f", "a = "+value)
		if err != nil || !reflect.DeepEqual(entries[0].Values, want) {
			t.Errorf("%s: got %+v and %v, want %q", value, entries, err, want)
		}
	}
}

func TestAFileOfEndlessKeysIsRefused(t *testing.T) {
	const want = "f has more keys than the limit of 1000"
	for _, form := range []string{"k%d = 1\n", "a.k%d = 1\n", "[[a]] # %d\n"} {
		var text strings.Builder
		for i := range 2 * maxKeys {
			fmt.Fprintf(&text, form, i)
		}
		_, err := ParseTOML("f", text.String())
		if err == nil || job.AsFailure(err).Message != want {
			t.Errorf("%q: got %v, want %s", form, err, want)
		}
	}
}

func TestErrorsNameTheLine(t *testing.T) {
	for text, want := range map[string]string{
		"a = 1\n\nb = core\nc = 1":   "f:3: ",
		"a = 1\nb =\n":               "f:2: ",
		"a = 1\nb":                   "f:2: ",
		"a = 1\nb = 'open":           "f:2: ",
		"\n\u00a0a = 1":              "f:2: a no-break space (U+00A0) cannot stand there",
		"a\u00a0= 1":                 "f:1: a no-break space (U+00A0)",
		"a =\u00a01":                 "f:1: a no-break space (U+00A0)",
		"a = 'é'\u00a0":              "f:1: a no-break space (U+00A0)",
		"a = true\u00a0":             "f:1: a no-break space (U+00A0)",
		"a = ['b',\n\u00a0'c']":      "f:2: a no-break space (U+00A0)",
		"a = ['b'\u00a0]":            "f:1: a no-break space (U+00A0)",
		"a = “b”":                    "f:1: the character “ (U+201C)",
		"a = 1\nA = 2":               "f:2: A is already set at f:1",
		"a = 1\n\na = 2":             "f:3: a is already set at f:1",
		"\na = 2h":                   "f:2: ",
		"\na = 99999999999999999999": "f:2: ",
		"a = 1\n [[b]]":              "f:2: there are no tables such as [b]",
		"\n[tutti]":                  "f:2: there are no tables such as [tutti]",
		"a = {b = 1}":                "f:1: a cannot be a table",
		"a = [[1]]":                  "f:1: a cannot be a list of lists",
		`a = "\u0000"`:               "f:1: the value of a holds a NUL",
	} {
		_, err := ParseTOML("f", text)
		if err == nil || !strings.HasPrefix(job.AsFailure(err).Message, want) {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

func TestEachEntryHasItsValueAndItsLine(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var lines []string
		var want []Entry
		for i, value := range rapid.SliceOf(rapid.StringMatching(`[ -&(-~é]*`)).Draw(t, "values") {
			lines = append(lines, rapid.SliceOf(rapid.SampledFrom([]string{"", " \t", "# a = 1"})).Draw(t, "gap")...)
			lines = append(lines, fmt.Sprintf("k%d = '%s' # why", i, value))
			want = append(want, Entry{Key: fmt.Sprint("k", i), Values: []string{value}, Origin: fmt.Sprint("f:", len(lines))})
		}
		got, err := ParseTOML("f", strings.Join(lines, "\n"))
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %+v, %v", got, err)
		}
	})
}

func FuzzTOML(f *testing.F) {
	f.Add("tag-output = true\ngrace = 1_0\nx = ['A=1', \"B\"] # c\n[t]\n")
	located := regexp.MustCompile(`^f(:\d+: | has more keys)`)
	f.Fuzz(func(t *testing.T, text string) {
		_, err := ParseTOML("f", text)
		if err != nil && !located.MatchString(err.Error()) {
			t.Errorf("no line in %v", err)
		}
	})
}
