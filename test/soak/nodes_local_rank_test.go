package soak

var (
	none survival
	// The second node is a spare. The answer is that of an undisturbed run.
	restarting = survival{" --max-restarts 1 -n 2", "heat", " 200 1000", `answer 58710536005634\n`}
	tolerant   = survival{" --with-ft ulfm", "ulfm", " 100", `done with \d\n`}
)
