package diagnosis

import "tutti/internal/debug/profile"

// These bound a Load. No terminal has room for more.
const (
	MaxLoadNodes = 100
	MaxLoadRanks = 200
)

// Load is what tutti top shows of a launch or a pool. Its size does not depend on theirs.
type Load struct {
	Total     NodeLoad
	NodeCount int
	// Nodes and Ranks have the outliers first.
	Nodes []NodeLoad
	Ranks []RankLoad
	// Notes counts the ranks that have each, with the rarest first.
	Notes []NoteCount
}

// NodeLoad is that of some ranks that have not ended.
type NodeLoad struct {
	Host            string
	Ranks, Outliers int
	// Live has the means of their shares and percentages, and the sums of the rest. It is nil if none was measured.
	Live *profile.Live
}

// RankLoad is one rank of a Load.
type RankLoad struct {
	// Job is empty for the first job of a launch that is shown by itself.
	Job       string
	Rank, PID int
	Host      string
	// Note says what sets it apart, or is "".
	Note string
	Live *profile.Live
}

// NoteCount is the number of ranks of which a note is true.
type NoteCount struct {
	Note  string
	Ranks int
}
