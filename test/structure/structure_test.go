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
	files  []*ast.File
	tested bool
}

// packages returns those of internal, by their paths below it.
func packages(t *testing.T) map[string]*source {
	t.Helper()
	found := map[string]*source{}
	err := fs.WalkDir(os.DirFS(root+"internal"), ".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") {
			return err
		}
		name := filepath.Dir(path)
		if found[name] == nil {
			found[name] = &source{}
		}
		if strings.HasSuffix(path, "_test.go") {
			found[name].tested = true
			return nil
		}

		file, err := parser.ParseFile(token.NewFileSet(), root+"internal/"+path, nil, parser.SkipObjectResolution)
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

type place struct {
	floor string
	row   int
}

// table reads where docs/architecture.md puts each package.
func table(t *testing.T) map[string]place {
	t.Helper()
	doc, err := os.ReadFile(root + "docs/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(string(doc), "| floor |")
	section, _, _ = strings.Cut(section, "\n\n")

	places, floor := map[string]place{}, ""
	for row, line := range strings.Split(section, "\n")[2:] {
		cells := strings.Split(line, "|")
		if name := strings.TrimSpace(cells[1]); name != "" {
			floor = name
		}
		for _, match := range regexp.MustCompile("`([^`]+)`").FindAllStringSubmatch(cells[2], -1) {
			places[match[1]] = place{floor, row}
		}
	}
	return places
}

func TestImportsPointDownTheTable(t *testing.T) {
	places := table(t)
	for name, source := range packages(t) {
		from, listed := places[name]
		if !listed {
			t.Errorf("%s is not in the table of docs/architecture.md", name)
		}
		for _, path := range source.imports() {
			imported, ours := strings.CutPrefix(path, prefix)
			if ours && places[imported].row <= from.row {
				t.Errorf("%s imports %s, which is not below it", name, imported)
			}
		}
	}
}

func TestCoresDoNoIOAndReadNoClock(t *testing.T) {
	forbidden := []string{
		"os", "os/exec", "os/signal", "net", "sync", "time.Now", "time.Since", "time.Sleep", "time.After",
	}
	sources, cores := packages(t), 0
	for name, place := range table(t) {
		if !strings.Contains(place.floor, "cores") {
			continue
		}
		cores++
		for _, used := range slices.Concat(sources[name].imports(), sources[name].uses()) {
			if slices.Contains(forbidden, used) {
				t.Errorf("the core %s uses %s", name, used)
			}
		}
	}
	if cores == 0 {
		t.Error("the table has no cores")
	}
}

func TestALaunchLeavesItsProcessAlone(t *testing.T) {
	forbidden := regexp.MustCompile(`^(os\.(Exit|Std\w+|\w*[eE]nv\w*|Chdir|Args)|signal\.Notify\w*|fmt\.Print\w*)$`)
	sources := packages(t)
	for _, name := range []string{
		"launcher", "fleet", "tree", "link", "wire", "console", "output", "helper", "secure",
		"start", "start/local", "start/ssh", "start/slurm", "start/shell",
	} {
		for _, used := range sources[name].uses() {
			if forbidden.MatchString(used) {
				t.Errorf("%s uses %s", name, used)
			}
		}
	}
}

func TestOnlyTheCommandChoosesAStartMethod(t *testing.T) {
	// A task is one of srun's by definition, and the doctor asks Slurm for its settings.
	exempt := []string{"task", "doctor"}
	methods := []string{prefix + "start/local", prefix + "start/ssh", prefix + "start/slurm", prefix + "start/memory"}
	for name, source := range packages(t) {
		for _, path := range source.imports() {
			if slices.Contains(methods, path) && !slices.Contains(exempt, name) {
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
	for name, source := range packages(t) {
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

func TestEveryPackageHasTests(t *testing.T) {
	for name, source := range packages(t) {
		if !source.tested {
			t.Errorf("%s has no tests", name)
		}
	}
}
