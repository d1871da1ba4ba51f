package container

import (
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func isRuntime(argv []string, script string) bool {
	return !reflect.DeepEqual(Find(argv, script, nil), Use{})
}

func TestOnlyAWholeWordNamesARuntime(t *testing.T) {
	for line, want := range map[string]bool{
		"./bench-run in":                       false,
		"sh -c ./search-run in":                false,
		"./singularity-solver run in":          false,
		"./app /data/singularity/in run fast":  false,
		"./app --mode no-docker run fast":      false,
		"./rerun-singularity in":               false,
		"env /opt/bin/ch-run img -- app":       true,
		"sh -c true;apptainer exec a.sif app":  true,
		`sh -c "$HOME/singularity" run a.sif`:  true,
		"sh -c ${RUN:-apptainer} exec a.sif x": true,
		"sudo docker container run img":        true,
	} {
		if got := isRuntime(strings.Fields(line), ""); got != want {
			t.Errorf("%s: is a runtime: got %v, want %v", line, got, want)
		}
	}
}

func TestACommentNamesNoRuntime(t *testing.T) {
	for script, want := range map[string]bool{
		"#!/bin/sh\n# old: apptainer exec a.sif app\n./app\n":    false,
		"#!/bin/sh\r\n\t#ch-run img -- app\r\n./app\r\n":         false,
		"./app 'a' # it's not apptainer exec a.sif app\n":        false,
		"./app;# podman run img\n":                               false,
		"# it's old\napptainer exec a.sif app # as it was\n":     true,
		"[ $# -gt 0 ] && docker run img\n":                       true,
		`echo "step # 1" 'and # 2' \# 3; ch-run img -- app`:      true,
		"#!/usr/bin/env run-singularity\n\x00\x00SIF_MAGIC\x00#": true,
	} {
		if got := isRuntime([]string{"./wrapper"}, script); got != want {
			t.Errorf("%q: is a runtime: got %v, want %v", script, got, want)
		}
	}

	if !isRuntime([]string{"./wrapper", "#1", "docker", "run", "img"}, "") {
		t.Error("an argument that starts with # hides the later ones")
	}
	if isRuntime([]string{"sh", "-c", "true # podman run img"}, "") {
		t.Error("a comment in a shell's argument names a runtime")
	}

	warning := Find([]string{"./wrapper"}, "podman run img # --env-host\n", nil).Warning(true)
	if !strings.Contains(warning, "--env-host") {
		t.Errorf("got %q, want a warning that a flag in a comment is lacking", warning)
	}
}

func commentChangesNothing(t *rapid.T) {
	word := rapid.SampledFrom([]string{"apptainer", "exec", "docker", "run", "ch-run", "-c", "'#'", "$#", "\n"})
	script := strings.Join(rapid.SliceOf(word).Draw(t, "script"), " ")
	comment := strings.Join(rapid.SliceOf(rapid.OneOf(word, rapid.String())).Draw(t, "comment"), " ")
	comment = " #" + strings.ReplaceAll(comment, "\n", "")

	got, want := Find([]string{"x"}, script+comment+"\n", nil), Find([]string{"x"}, script+" \n", nil)
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}

func TestACommentChangesNothing(t *testing.T) { rapid.Check(t, commentChangesNothing) }

func FuzzComments(f *testing.F) { f.Fuzz(rapid.MakeFuzz(commentChangesNothing)) }
