package mpilib

// ABI holds the constants that a caller without MPI's header needs. Handles are integers in MPICH's ABI and addresses in
// Open MPI's, so both fit a word.
type ABI struct {
	World, Self, NoInfo, Int uintptr
	// SplitShared and SplitPackage are types for MPI_Comm_split_type. PackageKey, if set, must have the value "package" in its info.
	SplitShared, SplitPackage uintptr
	PackageKey                string
	// WholeNode is what a split by package gives, in place of a communicator, where the package is the whole machine. It is 0 if nothing is.
	WholeNode uintptr
}

// ABIOf tells the two apart. symbol gives an address in the loaded library, or 0.
func ABIOf(symbol func(name string) uintptr) ABI {
	if world := symbol("ompi_mpi_comm_world"); world != 0 {
		return ABI{World: world, Self: symbol("ompi_mpi_comm_self"), NoInfo: symbol("ompi_mpi_info_null"), Int: symbol("ompi_mpi_int"), SplitPackage: 6}
	}
	return ABI{
		World: 0x44000000, Self: 0x44000001, NoInfo: 0x1c000000, Int: 0x4c000405,
		SplitShared: 1, SplitPackage: 2, PackageKey: "mpi_hw_resource_type", WholeNode: 0x04000000,
	}
}
