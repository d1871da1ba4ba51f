package slingshot

// Source is a scheduler that can give its jobs credentials, in the words that advice needs.
type Source struct {
	Name string
	// OneNodeSetting is the setting with which it serves jobs of one node too.
	OneNodeSetting string
}
