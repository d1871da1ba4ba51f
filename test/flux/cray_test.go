package flux

import . "tutti/test/harness"

func startCrayMPICH(s *Shell) {
	program := CrayStandIn.Build(s.T, "greeter")
	s.Run(onTwoNodes+"tutti %s", program).Succeeds().PrintsLines(Hellos(4)...)

	// Flux's libpmi has the name of Cray's.
	const findPMI = `sh -c 'IFS=:; for folder in $LD_LIBRARY_PATH; do [ ! -e $folder/libpmi.so ] || echo found; done'`
	s.Run(onOneNode + "tutti " + findPMI).Succeeds().Shows("^found$")
	s.Run(onOneNode + "tutti --pals " + findPMI).Succeeds().Prints("")
}
