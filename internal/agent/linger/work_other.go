//go:build !amd64

package linger

var olderFileCalls []int
