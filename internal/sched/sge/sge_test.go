package sge

import (
	"fmt"
	"reflect"
	"testing"

	"pgregory.net/rapid"

	"tutti/internal/sched"
	"tutti/internal/sched/schedtest"
	"tutti/internal/start"
)

func TestGrantedCoresAreReadAsWritten(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var cores []start.GrantedCore
		var binding string
		for _, id := range rapid.SliceOfNDistinct(rapid.IntRange(0, 255), 1, 9, rapid.ID).Draw(t, "cores") {
			cores = append(cores, start.GrantedCore{Package: id / 64, Core: id % 64})
			binding += fmt.Sprintf(":%d,%d", id/64, id%64)
		}

		var a sched.Allocation
		err := parseGridEngine(&a, "f", "a 1 q "+binding[1:])
		if err != nil || !reflect.DeepEqual(a.GrantedCores["a"], cores) {
			t.Fatalf("%q gave %v, %v", binding, a.GrantedCores, err)
		}
	})
}

func FuzzGridEngineFile(f *testing.F) {
	f.Add("a 2 q@a 0,1:0,2\nb 1 q@b UNDEFINED\n")
	f.Fuzz(func(t *testing.T, text string) {
		var a sched.Allocation
		_ = parseGridEngine(&a, "f", text)
		schedtest.ExpectUsable(t, a.Hosts)
	})
}
