package pbs

import . "tutti/test/harness"

func startsCrayMPICH(p PBS, _ *Shell) {
	job := p.Submit(even, "tutti %s", CrayStandIn.Build(p.S.T, "greeter"))
	job.Wait().Succeeds().PrintsLines(Hellos(3)...)
}
