// Package structure checks the rules of docs/architecture.md against the source.
package structure

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const (
	root   = "../../"
	prefix = "tutti/internal/"
)

type source struct {
	files []*ast.File
}

// packages returns those of internal, by their paths below it.
func packages(t *testing.T) map[string]*source {
	t.Helper()
	return packagesIn(t, "internal")
}

func packagesIn(t *testing.T, folder string) map[string]*source {
	t.Helper()
	found := map[string]*source{}
	err := fs.WalkDir(os.DirFS(root+folder), ".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		name := filepath.Dir(path)
		if found[name] == nil {
			found[name] = &source{}
		}

		file, err := parser.ParseFile(token.NewFileSet(), root+folder+"/"+path, nil, parser.ParseComments)
		found[name].files = append(found[name].files, file)
		return err
	})
	if err != nil || len(found) == 0 {
		t.Fatal("no packages:", err)
	}
	return found
}

func (s *source) imports() (paths []string) {
	for _, file := range s.files {
		for _, spec := range file.Imports {
			path, _ := strconv.Unquote(spec.Path.Value)
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// uses returns the names of the form package.Name.
func (s *source) uses() (names []string) {
	for _, file := range s.files {
		for node := range ast.Preorder(file) {
			selector, isSelector := node.(*ast.SelectorExpr)
			if !isSelector {
				continue
			}
			if owner, isName := selector.X.(*ast.Ident); isName {
				names = append(names, owner.Name+"."+selector.Sel.Name)
			}
		}
	}
	return names
}

// layers lists the folders of internal from the top down. A package imports from its own folder and from those below.
var layers = []string{
	"command", "cli", "pool", "agent", "launcher", "tree", "sched", "start", "signals", "runtimes", "hw", "debug", "sys",
	"job",
}

func layerOf(name string) int {
	folder, _, _ := strings.Cut(name, "/")
	return slices.Index(layers, folder)
}

func TestImportsPointDownTheLayers(t *testing.T) {
	for name, source := range packages(t) {
		if layerOf(name) < 0 {
			t.Errorf("%s is in none of the folders %v", name, layers)
		}
		for _, path := range source.imports() {
			imported, ours := strings.CutPrefix(path, prefix)
			if ours && layerOf(imported) < layerOf(name) {
				t.Errorf("%s imports %s, which is above it", name, imported)
			}
		}
	}
}

// isCore reads the package's comment, so that the promise stands where its readers see it.
func (s *source) isCore() bool {
	return slices.ContainsFunc(s.files, func(file *ast.File) bool {
		return strings.Contains(file.Doc.Text(), "It is a pure core.")
	})
}

func TestCoresDoNoIOAndReadNoClock(t *testing.T) {
	forbidden := []string{
		"os", "os/exec", "os/signal", "net", "sync", "time.Now", "time.Since", "time.Sleep", "time.After",
	}
	cores := 0
	for name, source := range packages(t) {
		if !source.isCore() {
			continue
		}
		cores++
		for _, used := range slices.Concat(source.imports(), source.uses()) {
			if slices.Contains(forbidden, used) {
				t.Errorf("the core %s uses %s", name, used)
			}
		}
	}
	if cores == 0 {
		t.Error("no package says that it is a core")
	}
}

func TestALaunchLeavesItsProcessAlone(t *testing.T) {
	forbidden := regexp.MustCompile(`^(os\.(Exit|Std\w+|\w*[eE]nv\w*|Chdir|Args)|signal\.Notify\w*|fmt\.Print\w*)$`)
	sources := packages(t)
	for _, name := range []string{
		"launcher", "launcher/fleet", "launcher/console", "tree", "tree/link", "tree/wire", "tree/output",
		"sys/subprocess", "start", "start/mtls", "start/local", "start/ssh", "start/bootstrap", "sched/slurm",
	} {
		for _, used := range sources[name].uses() {
			if forbidden.MatchString(used) {
				t.Errorf("%s uses %s", name, used)
			}
		}
	}
}

func TestOnlyTheCommandChoosesAStartMethod(t *testing.T) {
	methods := []string{prefix + "start/local", prefix + "start/ssh", prefix + "start/starttest", prefix + "sched/slurm"}
	for name, source := range packages(t) {
		for _, path := range source.imports() {
			if slices.Contains(methods, path) && layerOf(name) != layerOf("command") {
				t.Errorf("%s imports %s", name, path)
			}
		}
	}
}

func receiverOf(declaration ast.Decl) string {
	function, isFunction := declaration.(*ast.FuncDecl)
	if !isFunction || function.Recv == nil {
		return ""
	}
	for node := range ast.Preorder(function.Recv.List[0].Type) {
		if name, isName := node.(*ast.Ident); isName {
			return name.Name
		}
	}
	return ""
}

func TestATypesMethodsLieInAtMostSixFiles(t *testing.T) {
	sources := packages(t)
	sources["harness"] = packagesIn(t, "test")["harness"]
	for name, source := range sources {
		files := map[string][]*ast.File{}
		for _, file := range source.files {
			for _, declaration := range file.Decls {
				receiver := receiverOf(declaration)
				files[receiver] = slices.Compact(append(files[receiver], file))
			}
		}

		delete(files, "")
		for receiver, spread := range files {
			if len(spread) > 6 {
				t.Errorf("the methods of %s.%s lie in %d files", name, receiver, len(spread))
			}
		}
	}
}

func TestPackageMainIsSmall(t *testing.T) {
	const limit = 700
	paths, err := filepath.Glob(root + "cmd/tutti/*.go")
	if err != nil || len(paths) == 0 {
		t.Fatal("no files in cmd/tutti:", err)
	}

	lines := 0
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		lines += strings.Count(string(text), "\n")
	}
	if lines > limit {
		t.Errorf("cmd/tutti has %d lines, want at most %d; move what is not the process's own to internal/command",
			lines, limit)
	}
}
