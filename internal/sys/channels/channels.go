// Package channels has the ways of using a channel that several layers share.
package channels

// Offer sends a value unless that would block, and otherwise drops it. It is for a sender that must never wait for a
// reader, which may be slow or gone.
func Offer[T any](to chan<- T, value T) {
	select {
	case to <- value:
	default:
	}
}
