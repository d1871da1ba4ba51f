package unwind

import "strings"

// PlaceOf gives the address at which a thread sleeps, which costs no walk of its stack. All that run have one place.
func PlaceOf(thread int) string {
	call := strings.TrimSpace(callOf(thread))
	return call[strings.LastIndex(call, " ")+1:]
}
