package structure

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	wordStart = regexp.MustCompile(`([a-z])([A-Z])`)
	slurmWord = regexp.MustCompile(`(?i)slurm|\b(srun|sbatch|salloc|squeue|sinfo|scancel|scontrol)(\b|_)`)
)

// slurmMention returns the first identifier or literal of a file that names Slurm or one of its commands, or "".
// The tags of fields do not count, since they are those of stored formats.
func slurmMention(file *ast.File) string {
	tags := map[*ast.BasicLit]bool{}
	for node := range ast.Preorder(file) {
		var text string
		switch node := node.(type) {
		case *ast.Field:
			tags[node.Tag] = true
		case *ast.Ident:
			text = node.Name
		case *ast.BasicLit:
			if !tags[node] {
				text = node.Value
			}
		}

		if slurmWord.MatchString(wordStart.ReplaceAllString(text, "$1 $2")) {
			return text
		}
	}
	return ""
}

// slurmMentions gives one for each package that has any, outside the folders that are named after Slurm.
func slurmMentions(t *testing.T) map[string]string {
	t.Helper()
	mentions := map[string]string{}
	visit := func(path string, _ fs.DirEntry, err error) error {
		name := filepath.Dir(path)
		isCode := strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go")
		if err != nil || !isCode || strings.Contains(name, "slurm") {
			return err
		}

		file, err := parser.ParseFile(token.NewFileSet(), root+path, nil, 0)
		if err != nil {
			return err
		}
		if mention := slurmMention(file); mention != "" {
			mentions[name] = filepath.Base(path) + " has " + mention
		}
		return nil
	}

	for _, folder := range []string{"cmd", "internal"} {
		err := fs.WalkDir(os.DirFS(root), folder, visit)
		if err != nil {
			t.Fatal(err)
		}
	}
	return mentions
}

func TestAtMostFourOtherPackagesNameSlurm(t *testing.T) {
	const limit = 4
	mentions := slurmMentions(t)
	if mentions["internal/command/schedulers"] == "" {
		t.Error("got no mention of Slurm in the list of schedulers, want the search to find that one")
	}
	if mention := mentions["internal/sched"]; mention != "" {
		t.Errorf("in package sched, %s; want it to name no scheduler", mention)
	}

	if len(mentions) > limit {
		t.Errorf("got %d packages that name Slurm, want at most %d; ask a sched.Scheduler instead", len(mentions), limit)
		for _, name := range slices.Sorted(maps.Keys(mentions)) {
			t.Logf("%s/%.100s", name, mentions[name])
		}
	}
}

func TestOnlyTheListImportsAScheduler(t *testing.T) {
	for name, source := range packages(t) {
		for _, path := range source.imports() {
			below, isBelow := strings.CutPrefix(path, prefix+"sched/")
			scheduler, _, _ := strings.Cut(below, "/")
			if isBelow && name != "command/schedulers" && !strings.Contains(name, scheduler) {
				t.Errorf("%s imports %s, want it to use the list in command/schedulers", name, path)
			}
		}
	}
}
