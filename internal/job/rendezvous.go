package job

// ByRendezvous is the method of a launch whose command has been started once on each node.
const ByRendezvous Method = "rendezvous"

// Rendezvous says how the nodes of such a launch meet. Node 0 is its launcher.
type Rendezvous struct {
	Nodes, Index int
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
