package hwloc

import "unsafe"

// The declarations below mirror hwloc.h of the 2.x series. A test checks them against the header.

type objectType int32

const (
	typePackage objectType = 1
	typeCore    objectType = 2
	typePU      objectType = 3
	typeL1      objectType = 4
	typeL2      objectType = 5
	typeL3      objectType = 6

	depthNUMA = -3
	depthPCI  = -5

	filterKeepImportant = 3
	componentBlacklist  = 1
)

// object is the leading part of struct hwloc_obj.
type object struct {
	kind         objectType
	_            uintptr
	osIndex      uint32
	_            [3]uintptr
	_            int32
	logicalIndex uint32
	nextCousin   *object
	_            uintptr
	parent       *object
	_            [13]uintptr
	cpuset       unsafe.Pointer
}
