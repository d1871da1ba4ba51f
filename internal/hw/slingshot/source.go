package slingshot

// Source is a scheduler that can give its jobs credentials, in the words that advice needs.
type Source struct {
	Name string
	// OneNodeSetting is the setting with which it serves jobs of one node too.
	OneNodeSetting string
}

// OneNodeFix says how the administrator can give credentials to jobs of one node.
func OneNodeFix(sources ...Source) string {
	fix := "the administrator can "
	for _, source := range sources {
		fix += "set " + source.Name + "'s " + source.OneNodeSetting + ", or "
	}
	return fix + "run tutti-vnid"
}

// eachSource begins a list of alternatives, with one for each Source.
func (f Fabric) eachSource(words string) (alternatives string) {
	for _, source := range f.Sources {
		alternatives += words + " " + source.Name + " or "
	}
	return alternatives
}
