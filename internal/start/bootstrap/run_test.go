package bootstrap

import (
	"math/rand/v2"
	"os/exec"
	"testing"

	"tutti/test/testenv"
)

func TestAScriptOnACommandLineArrivesUnchanged(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, login := range []string{"sh", "bash", "tcsh"} {
		for range 10 {
			text := make([]byte, 200)
			for i := range text {
				text[i] = byte('\n' + 1 + random.IntN(255-'\n'))
			}

			command := exec.Command(testenv.Tool(t, login), "-fc", Run("printf %s "+quote(string(text))))
			got, err := command.Output()
			if string(got) != string(text) {
				t.Fatalf("%s: got %q and the error %v, want %q", login, got, err, text)
			}
		}
	}
}
