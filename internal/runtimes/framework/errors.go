package framework

import (
	"bytes"
	"slices"
	"strings"
)

// CutRankPrefix takes off the "[rank3]: " that PyTorch puts before each line of an exception that nothing has caught.
func CutRankPrefix(line []byte) (rest []byte, found bool) {
	rest, found = bytes.CutPrefix(line, []byte("[rank"))
	if found {
		rest, found = bytes.CutPrefix(bytes.TrimLeft(rest, "0123456789"), []byte("]: "))
	}
	if !found {
		return line, false
	}
	return rest, true
}

// Loss is what an exception shows to have gone away.
type Loss uint8

const (
	// NoLoss marks an error of the rank's own.
	NoLoss Loss = iota
	// LostPeer marks a broken connection to another rank.
	LostPeer
	// LostStore marks one to the store through which ranks make their groups, which is in rank 0.
	LostStore
	// LostWorker marks the end of a DataLoader's process by the signal that stops the job.
	LostWorker
)

// LossIn reads the line that names an exception.
func LossIn(exception string) Loss {
	kind, message, _ := strings.Cut(exception, ": ")
	mentions := func(marks ...string) bool {
		return slices.ContainsFunc(marks, func(mark string) bool { return strings.Contains(message, mark) })
	}

	switch {
	case kind != "RuntimeError" && !strings.HasPrefix(kind, "torch.distributed.Dist"):
		return NoLoss
	case mentions("is killed by signal: Terminated"):
		return LostWorker
	case !mentions("Connection closed by peer", "Connection reset by peer", "Broken pipe",
		"Failed to recv, got 0 bytes", "failed to recv, got 0 bytes", "remote process exited"):
		return NoLoss
	case kind == "torch.distributed.DistNetworkError":
		return LostStore
	}
	return LostPeer
}

// Abridge leaves the first sentence of a loss, without the place in Gloo's source.
func Abridge(exception string) string {
	kind, message, _ := strings.Cut(exception, ": ")
	source, rest, _ := strings.Cut(message, "] ")
	if strings.HasPrefix(source, "[") && strings.Contains(source, "gloo/") {
		message = rest
	}

	message, _, _ = strings.Cut(message, ". ")
	return kind + ": " + message
}

// StoreAdvice is for a rank that has lost the store while rank 0 had not failed.
const StoreAdvice = "PyTorch makes groups through a store in rank 0, which had ended or destroyed its group; " +
	"keep rank 0 in a barrier until the last group is made"

// LaunchAdvice gives the next step for an exception of a program that was launched with no framework, or "".
func LaunchAdvice(exception string) string {
	for name := range strings.FieldsSeq("RANK LOCAL_RANK WORLD_SIZE LOCAL_WORLD_SIZE MASTER_ADDR MASTER_PORT") {
		inPyTorch := strings.Contains(exception, "environment variable "+name+" expected, but not set")
		if inPyTorch || strings.HasPrefix(exception, "KeyError: '"+name+"'") {
			return "for a PyTorch program, add `--framework torch`, which sets " + name
		}
	}
	return ""
}
