package hostlist

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"tutti/internal/job"
)

const lineForm = "give one host to a line, as NAME, NAME:N or NAME slots=N"

// entry is one mention of a host. slots is -1 when none were given.
type entry struct {
	name, user string
	slots, max int
	port       uint16
}

// Listing is a list or a file of hosts.
type Listing struct {
	// Hosts has each host once, and Turns each mention.
	Hosts []job.Host
	Turns []job.Turn
}

func listingOf(entries []entry) (Listing, error) {
	hosts, err := merge(entries)
	listing := Listing{Hosts: hosts, Turns: make([]job.Turn, 0, len(entries))}
	for _, e := range entries {
		if e.count() > 0 {
			listing.Turns = append(listing.Turns, job.Turn{Host: e.name, Ranks: e.count()})
		}
	}
	return listing, err
}

// ParseList reads the value of -host: hosts separated by commas, each with optional slots.
func ParseList(list string) (Listing, error) {
	var entries []entry
	for item := range split(list) {
		more, err := parseLine(item, len(entries))
		if err != nil {
			return Listing{}, err
		}
		entries = append(entries, more...)
	}
	return listingOf(entries)
}

// ParseFile reads a host file of any launcher's dialect. Its errors start with "NAME:LINE".
func ParseFile(name, text string) (Listing, error) {
	count := 0
	for number := range filledLines(text) { // counting first takes no memory
		count++
		if count > MaxHosts {
			return Listing{}, fmt.Errorf("%s:%d: more hosts than the limit of %d", name, number, MaxHosts)
		}
	}

	var entries []entry
	for number, line := range filledLines(text) {
		for item := range split(line) {
			more, err := parseLine(item, len(entries))
			if err != nil {
				return Listing{}, fmt.Errorf("%s:%d: %w", name, number, err)
			}
			entries = append(entries, more...)
		}
	}

	listing, err := listingOf(entries)
	if err != nil {
		return Listing{}, fmt.Errorf("%s: %w", name, err)
	}
	return listing, nil
}

// filledLines yields each line that has more than a comment, with its number and without the comment.
func filledLines(text string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		number := 0
		for line := range strings.SplitSeq(text, "\n") {
			number++
			line, _, _ = strings.Cut(line, "#")
			if strings.TrimFunc(line, IsBlank) != "" && !yield(number, line) {
				return
			}
		}
	}
}

// Order holds the index in Hosts of each slot, as a scheduler's file gives the order of the ranks. It is nil if each
// host's slots are together.
func (l Listing) Order() (order []int) {
	index, slots := map[string]int{}, 0
	for i, host := range l.Hosts {
		index[strings.ToLower(host.Name)] = i
		slots += host.Slots
	}
	if slots > job.MaxRanks {
		return nil
	}

	for _, turn := range l.Turns {
		for range turn.Ranks {
			order = append(order, index[strings.ToLower(turn.Host)])
		}
	}
	if slices.IsSorted(order) {
		return nil
	}
	return order
}

// count is the number of slots that a mention adds, where hosts repeat.
func (e entry) count() int {
	if e.slots >= 0 {
		return e.slots
	}
	return max(e.max, 1)
}

// words splits a line at white space, except around = and before or after the : of a slot count.
func words(line string) ([]string, error) {
	const maxWords = 64
	var joined []string
	count := 0
	for word := range strings.FieldsFuncSeq(line, IsBlank) {
		count++
		if count > maxWords {
			return nil, job.Errorf("%.40q... has too many words", line).Advise(lineForm)
		}

		last := len(joined) - 1
		if last >= 0 && (strings.HasSuffix(joined[last], "=") || word[0] == '=' ||
			last == 0 && (word[0] == ':' || strings.HasSuffix(joined[0], ":") && strings.Count(joined[0], ":") == 1)) {
			joined[last] += word
		} else {
			joined = append(joined, word)
		}
	}
	return joined, nil
}

// IsBlank reports whether a character parts words. Text from documents has no-break spaces, and some of no width.
func IsBlank(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' || r == '\u200b' }

func parseLine(line string, sofar int) ([]entry, error) {
	fields, err := words(line)
	if len(fields) == 0 {
		return nil, err
	}
	e, err := parseHost(fields[0])
	for _, field := range fields[1:] {
		if err == nil {
			err = e.parseAttribute(field)
		}
	}
	if err != nil {
		return nil, err
	}
	names, err := Expand(e.name)
	if err == nil && sofar+len(names) > MaxHosts {
		err = fmt.Errorf("more hosts than the limit of %d", MaxHosts)
	}
	if err == nil && len(names) == 0 {
		err = fmt.Errorf("%q names no host", fields[0])
	}
	if err != nil {
		return nil, err
	}
	if e.user != "" && !plain(e.user, "._-@\\$") {
		return nil, fmt.Errorf("%q is not a user name", e.user)
	}
	entries := make([]entry, len(names))
	for i, name := range names {
		if err := Check(name); err != nil {
			return nil, err
		}
		entries[i] = e
		entries[i].name = name
	}
	return entries, nil
}

// parseHost reads [user@]name[:slots]. An IPv6 address needs brackets to have slots.
func parseHost(word string) (e entry, err error) {
	e = entry{name: word, slots: -1}
	if at := strings.LastIndex(word, "@"); at >= 0 {
		e.user, e.name = word[:at], word[at+1:]
	}
	if _, err := netip.ParseAddr(e.name); err == nil {
		return e, nil
	}
	var slots string
	var hasSlots bool
	if inside, after, found := strings.Cut(strings.TrimPrefix(e.name, "["), "]"); found && e.name[0] == '[' && strings.Contains(inside, ":") {
		if slots, hasSlots = strings.CutPrefix(after, ":"); after == "" || hasSlots {
			e.name = inside
		}
	} else {
		e.name, slots, hasSlots = strings.Cut(e.name, ":")
	}
	if hasSlots {
		e.slots, err = parseSlots(word, slots)
	}
	return e, err
}

func (e *entry) parseAttribute(word string) (err error) {
	key, value, _ := strings.Cut(word, "=")
	switch strings.ReplaceAll(strings.ToLower(key), "-", "_") {
	case "slots", "count", "cpu":
		e.slots, err = parseSlots(word, value)
	case "max_slots", "slots_max", "max_count", "max_cpu":
		e.max, err = parseSlots(word, value)
	case "user", "username":
		e.user = value
	case "ifhn":
		// Hydra's name for the interface of the node's ranks. The MPI libraries in use today do not read it.
	case "binding":
		return job.Errorf("%q is not supported", word).Advise("use --bind-to, or a rankfile")
	case "port":
		port, err := strconv.ParseUint(value, 10, 16)
		if err != nil || port == 0 {
			return fmt.Errorf("the port in %q is not a number from 1 to 65535", word)
		}
		e.port = uint16(port)
	default:
		return job.Errorf("unknown word %q", word).Advise(lineForm)
	}
	return err
}

func parseSlots(word, value string) (int, error) {
	n, err := strconv.Atoi(value)
	if err != nil || n < 0 || n > job.MaxLocalRanks {
		return 0, fmt.Errorf("the slot count in %q is not a whole number up to %d", word, job.MaxLocalRanks)
	}
	return n, nil
}

// Check refuses a name that ssh, srun or PMIx could take for anything but a host.
func Check(name string) error {
	if address, err := netip.ParseAddr(name); err == nil && (address.Zone() == "" || plain(address.Zone(), "._-")) || plain(name, "._-") {
		return nil
	}
	return fmt.Errorf("%q is not a host name", name)
}

func plain(text, punctuation string) bool {
	return text != "" && text[0] != '-' && !strings.ContainsFunc(text, func(r rune) bool {
		return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune(punctuation, r)
	})
}

// merge adds up the mentions of each host, in any letter case. Once a host repeats, every bare
// mention is one slot, as in a PBS file. Otherwise it is left Bare, for the caller to interpret.
func merge(entries []entry) ([]job.Host, error) {
	index := map[string]int{}
	var hosts []job.Host
	for _, e := range entries {
		if _, seen := index[strings.ToLower(e.name)]; !seen {
			index[strings.ToLower(e.name)] = len(hosts)
			hosts = append(hosts, job.Host{Name: e.name})
		}
	}
	repeats := len(hosts) < len(entries)
	for _, e := range entries {
		h := &hosts[index[strings.ToLower(e.name)]]
		switch {
		case e.slots >= 0:
			h.Slots, h.Limited = h.Slots+e.slots, true
		case e.max > 0:
			h.Slots, h.Limited = h.Slots+e.max, true
		case repeats:
			h.Slots++
		default:
			h.Bare = true
		}
		h.Max += e.max
		h.User, h.Port = cmp.Or(e.user, h.User), cmp.Or(e.port, h.Port)
	}
	usable := hosts[:0]
	for _, h := range hosts {
		if h.Slots > 0 || !h.Limited {
			usable = append(usable, h)
		}
	}
	if len(usable) == 0 {
		return nil, errors.New("no host with a slot is named")
	}
	return usable, nil
}
