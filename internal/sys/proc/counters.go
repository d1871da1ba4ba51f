package proc

import (
	"bufio"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
)

// Runs is what the scheduler has counted for a thread.
type Runs struct {
	// Delay is the time for which it has waited for a CPU. A wait counts only once it is over.
	CPU, Delay time.Duration
	Count      int64
}

// RunsOf reports false for a thread that is gone.
func RunsOf(pid, thread int) (Runs, bool) {
	text, _ := readSmall(fmt.Sprintf("/proc/%d/task/%d/schedstat", pid, thread))
	n := numbersIn(string(text))
	if len(n) < 3 {
		return Runs{}, false
	}
	return Runs{CPU: time.Duration(n[0]), Delay: time.Duration(n[1]), Count: n[2]}, true
}

// CallOf gives the number and arguments of a sleeping thread's system call, then its stack pointer and its pc.
func CallOf(thread int) string {
	text, _ := readSmall(fmt.Sprintf("/proc/%d/syscall", thread))
	return string(text)
}

// Resident gives the bytes of a process that are in memory, and those of them that are neither a file's nor shared.
func Resident(pid int) (all, private int64) {
	text, _ := readSmall(fmt.Sprintf("/proc/%d/statm", pid))
	n := numbersIn(string(text))
	if len(n) < 3 {
		return 0, 0
	}
	page := int64(os.Getpagesize())
	return n[1] * page, (n[1] - n[2]) * page
}

// BusyTimes gives how long each CPU has run any process or interrupt, by its number.
func BusyTimes() map[int]time.Duration {
	file, err := os.Open("/proc/stat")
	if err != nil {
		return nil
	}
	defer file.Close()

	const user, nice, system, interrupts, softInterrupts = 1, 2, 3, 6, 7
	times := map[int]time.Duration{}
	for lines := bufio.NewScanner(file); lines.Scan(); {
		rest, isCPU := strings.CutPrefix(lines.Text(), "cpu")
		if !isCPU {
			break
		}
		n := numbersIn(rest)
		if len(n) > softInterrupts && rest[0] != ' ' { // The first line has the sums, and no number.
			times[int(n[0])] = time.Duration(n[user]+n[nice]+n[system]+n[interrupts]+n[softInterrupts]) * Tick
		}
	}
	return times
}

func numbersIn(text string) (numbers []int64) {
	for field := range strings.FieldsSeq(text) {
		number, _ := strconv.ParseInt(field, 10, 64)
		numbers = append(numbers, number)
	}
	return numbers
}
