package output

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"
	"sort"
	"strconv"
	"sync"

	"tutti/internal/job"
	"tutti/internal/sys/trust"
)

// folders gives each job of a launch a numbered folder that nothing else has used.
type folders struct {
	// mu is never held while the file system is asked, so that list cannot hang.
	mu    sync.Mutex
	taken map[job.ID]folder
	// last is the highest number tried so far.
	last int
}

type folder struct {
	path   string
	number int
}

// numberOf makes the folder at its first call for a job. Its callers take turns.
func (f *folders) numberOf(parent string, id job.ID) (int, error) {
	f.mu.Lock()
	known, isKnown := f.taken[id]
	f.mu.Unlock()
	if isKnown {
		return known.number, nil
	}

	made, err := f.makeNext(parent)
	if err != nil {
		return 0, err
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	if f.taken == nil {
		f.taken = map[job.ID]folder{}
	}
	f.taken[id] = made
	return made.number, nil
}

// makeNext relies on mkdir, which only one of several launches can win, also on a network's file system.
func (f *folders) makeNext(parent string) (folder, error) {
	err := trust.MakeFolders(parent, "")
	if err != nil {
		return folder{}, err
	}

	for {
		f.last = freeAfter(parent, f.last)
		next := folder{parent + "/" + strconv.Itoa(f.last), f.last}
		err = os.Mkdir(next.path, 0o777)
		if !errors.Is(err, fs.ErrExist) {
			return next, err
		}
	}
}

// freeAfter returns a free number that follows a taken one. It bisects, since a sweep may have left thousands.
func freeAfter(parent string, taken int) int {
	isFree := func(number int) bool {
		_, err := os.Lstat(parent + "/" + strconv.Itoa(number))
		return err != nil // mkdir will name any error other than absence
	}

	step := 1
	for !isFree(taken + step) {
		taken += step
		step *= 2
	}
	return taken + 1 + sort.Search(step-1, func(i int) bool { return isFree(taken + 1 + i) })
}

func (f *folders) list() (paths []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, id := range slices.Sorted(maps.Keys(f.taken)) {
		paths = append(paths, f.taken[id].path)
	}
	return paths
}
