package mpilib

// LargeJob is the size from which a node's ranks share one copy of their job's description, where libpmix can. Smaller
// jobs gain little, and the copy must be mapped at a fixed address, which a sanitizer may have taken.
const LargeJob = 512

// StoreVariable chooses libpmix's stores.
const StoreVariable = "PMIX_MCA_gds"

// anyStore leaves out only the shared stores of libpmix 4 and earlier. While a rank has no list of its own, an embedded
// PMIx 3 takes the server's, and complains of each store that it lacks.
const anyStore = "^ds12,ds21"
