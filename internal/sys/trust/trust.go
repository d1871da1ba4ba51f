// Package trust holds the one rule for whose files tutti may load, run, read as settings or write through.
//
// A path that the user names is the user's choice. Every path that tutti guesses lies beside such a path, its anchor,
// and may be used only if nobody can have put it there who could not have changed the anchor too.
package trust

import (
	"errors"
	"fmt"
	"os"
	"slices"
)

// ErrStranger is in every error that refuses a file for who controls it.
var ErrStranger = errors.New("another user controls it")

// Circle is the people whom the user has chosen to rely on, by naming an anchor.
type Circle struct {
	// Users are root, the user, and the owners of the anchor and of the folders and links that lead to it.
	Users []uint32
	// Teams are the groups that can replace the anchor, such as that of a project's folder.
	Teams []uint32
	// Groups may have write access: root's, the user's own, the anchor's and the Teams.
	Groups []uint32
	// way holds the paths that lead to the anchor.
	way []string
}

// Own returns the circle of a user who has named nothing.
func Own() Circle {
	circle := Circle{Users: []uint32{0, uint32(os.Geteuid())}, Groups: []uint32{0, uint32(os.Getegid())}}
	groups, _ := os.Getgroups() // without them the circle is only smaller
	for _, group := range groups {
		circle.Groups = append(circle.Groups, uint32(group))
	}
	return circle
}

// Around returns the circle of an anchor. Of one that does not exist, the folders that do count.
func Around(anchor string) Circle {
	steps, _ := walk(anchor)
	return Own().widened(steps)
}

func (c Circle) widened(anchor []step) Circle {
	for i, s := range anchor {
		c.way = append(c.way, s.path)
		c.Users = with(c.Users, s.owner)
		if s.sharedWithGroup() {
			c.Teams = with(c.Teams, s.group)
		}
		if s.sharedWithGroup() || i == len(anchor)-1 {
			c.Groups = with(c.Groups, s.group)
		}
	}
	return c
}

func with(ids []uint32, id uint32) []uint32 {
	if slices.Contains(ids, id) {
		return ids
	}
	return append(ids, id)
}

// Check returns nil if a guessed path exists and may be used.
func (c Circle) Check(path string) error {
	steps, err := walk(path)
	if err != nil {
		return err
	}
	return c.judge(steps)
}

// Admits reports whether a guessed path exists and may be used.
func (c Circle) Admits(path string) bool { return c.Check(path) == nil }

func (c Circle) judge(steps []step) error {
	for _, s := range steps {
		switch {
		case slices.Contains(c.way, s.path):
		case !c.hasOwnerOf(s):
			return refuse(s, "belongs to uid %d", s.owner)
		case s.openToAll():
			return refuse(s, "can be changed by anyone")
		case s.openToGroup() && !slices.Contains(c.Groups, s.group):
			return refuse(s, "can be changed by group %d", s.group)
		}
	}
	return nil
}

// hasOwnerOf knows a team's member by the group of the file, which counts only where strangers cannot make files.
func (c Circle) hasOwnerOf(s step) bool {
	return slices.Contains(c.Users, s.owner) || slices.Contains(c.Teams, s.group) && !s.inPublic
}

// refusal says which step of a path is a stranger's.
type refusal struct{ text string }

func (r refusal) Error() string { return r.text }
func (r refusal) Unwrap() error { return ErrStranger }

func refuse(s step, format string, args ...any) error {
	name := fmt.Sprintf("%q", s.path)
	if s.isLink() {
		name = "the link " + name
	}
	return refusal{name + " " + fmt.Sprintf(format, args...)}
}
