package wording

import "testing"

func TestATimeIsRoundedIntoTheNextUnit(t *testing.T) {
	for seconds, want := range map[float64]string{
		0.004: "0.00s", 9.999: "10.0s", 59.96: "1m00s", 3599.6: "1h00m", 90000: "25h00m", 1e6: "11d13h",
	} {
		if got := Seconds(seconds); got != want {
			t.Errorf("%v: got %s, want %s", seconds, got, want)
		}
	}
}
