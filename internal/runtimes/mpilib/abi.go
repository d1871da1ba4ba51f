package mpilib

import (
	"path/filepath"
	"strings"
)

// ABI holds the constants that a caller without MPI's header needs. Handles are integers in MPICH's ABI and
// the standard one, and addresses in Open MPI's, so all fit a word.
type ABI struct {
	World, Self, NoInfo, Int uintptr
	// SplitShared and SplitPackage are types for MPI_Comm_split_type. If PackageName is set, its info must
	// give that as ResourceKey.
	SplitShared, SplitPackage uintptr
	PackageName               string
	// WholeNode is what a split by package gives, in place of a communicator, where the package is the whole machine. It is 0 if nothing is.
	WholeNode uintptr
}

// ResourceKey is the key of the info that guides a split by hardware.
const ResourceKey = "mpi_hw_resource_type"

// ABIOf tells the three apart. symbol gives an address in the library that was loaded from path, or 0.
func ABIOf(path string, symbol func(name string) uintptr) ABI {
	openMPI := symbol("ompi_mpi_comm_world")
	// The name decides, because Open MPI's libmpi_abi has the symbols of its other ABI too.
	if strings.HasPrefix(filepath.Base(path), standardStem+".") {
		standard := ABI{
			World: 0x101, Self: 0x102, NoInfo: 0x130, Int: 0x209,
			SplitShared: 221, SplitPackage: 223, PackageName: "package", WholeNode: 0x100,
		}
		if openMPI != 0 {
			standard.PackageName = "socket"
		}
		return standard
	}

	if openMPI != 0 {
		return ABI{
			World: openMPI, Self: symbol("ompi_mpi_comm_self"), NoInfo: symbol("ompi_mpi_info_null"),
			Int: symbol("ompi_mpi_int"), SplitPackage: 6,
		}
	}
	return ABI{
		World: 0x44000000, Self: 0x44000001, NoInfo: 0x1c000000, Int: 0x4c000405,
		SplitShared: 1, SplitPackage: 2, PackageName: "package", WholeNode: 0x04000000,
	}
}
