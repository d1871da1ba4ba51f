package job

import (
	"bytes"
	"slices"
)

// ByRendezvous is the method of a launch whose command has been started once on each node.
const ByRendezvous Method = "rendezvous"

// Rendezvous says how the nodes of such a launch meet. Node 0 is its launcher.
type Rendezvous struct {
	Nodes, Index int
	// Dealt means that node 0 numbers this node, whose Index says only whether it is node 0 itself. With SeeksHost even
	// that is open, and node 0 is the machine that finds itself to be Host.
	Dealt, SeeksHost bool
	// Peers means that the nodes act as torchrun's do. Each may know node 0 by another name, and exits with the job's
	// status.
	Peers bool
	// Part, if set, is what this node runs, whatever the others do.
	Part *NodePart
	// Host and Port are where node 0 listens.
	Host string
	Port uint16
	// SecretFile is the file that the user has named, or else the default one, or "" if there is no place for that.
	// SecretAnchor is set for the default one, and is the folder from which its path was guessed.
	SecretFile, SecretAnchor string
	// Line is the part of the command line that must be the same on all nodes.
	Line []string
}

// IsMember reports whether this process only lends its node to the launcher on node 0.
func (r Rendezvous) IsMember() bool { return r.Index > 0 }

// NodePart is one node's own share of a job of one program.
type NodePart struct {
	// Ranks is 0 if the command's policy counts them.
	Ranks int
	// Words are the program and its arguments. They are bytes, since JSON would corrupt strings that are not UTF-8.
	Words [][]byte
}

// PartOf makes one.
func PartOf(ranks int, argv []string) *NodePart {
	part := &NodePart{Ranks: ranks}
	for _, word := range argv {
		part.Words = append(part.Words, []byte(word))
	}
	return part
}

// Argv gives its Words as strings.
func (p NodePart) Argv() (argv []string) {
	for _, word := range p.Words {
		argv = append(argv, string(word))
	}
	return argv
}

// Equal reports whether two nodes run the same.
func (p NodePart) Equal(other NodePart) bool {
	return p.Ranks == other.Ranks && slices.EqualFunc(p.Words, other.Words, bytes.Equal)
}
