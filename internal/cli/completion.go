package cli

import (
	"fmt"
	"strings"
)

// BashCompletion returns a script that completes flags and subcommands, and otherwise commands and files.
func BashCompletion() string {
	return `_tutti() {
	local word=${COMP_WORDS[COMP_CWORD]} words=
	[[ $word == -* ]] && words='` + strings.Join(allSpellings(), " ") + `'
	[[ $word != -* && $COMP_CWORD == 1 ]] && words='` + subcommands + `'
	[[ ${COMP_WORDS[1]} == status && $COMP_CWORD -gt 1 ]] && words='--stacks --json'
	[[ ${COMP_WORDS[1]} == help && $COMP_CWORD -gt 1 ]] && words='` + strings.Join(topicNames(), " ") + `'
	mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word"; [[ $word == [[:alpha:]]* && $word != */* ]] && compgen -c -- "$word")
}
complete -o default -F _tutti tutti
`
}

// ZshCompletion returns the function _tutti.
func ZshCompletion() string {
	escape := strings.NewReplacer("'", `'\''`, "[", `\[`, "]", `\]`, ":", `\:`).Replace
	text := "#compdef tutti\nif [[ $words[2] == status ]] && ((CURRENT > 2)); then compadd -- --stacks; return; " +
		"fi\n_arguments -S \\\n"
	for _, o := range options() {
		value := ""
		if o.value != "" {
			value = ":" + escape(o.value) + ":_files"
		}
		for _, spelling := range o.spellings() {
			text += fmt.Sprintf("\t'*%s[%s]%s' \\\n", spelling, escape(o.help), value)
		}
	}
	return text + "\t'1:program: _alternative \"words:subcommand:(" + subcommands + ")\" " +
		"\"commands:program:_command_names -e\"' '*:argument:_files'\n"
}

// FishCompletion returns a script for fish.
func FishCompletion() string {
	escape := strings.NewReplacer(`\`, `\\`, "'", `\'`).Replace
	text := "complete -c tutti -n __fish_is_first_arg -a '" + subcommands + "'\n" +
		"complete -c tutti -n '__fish_seen_subcommand_from status' -l stacks\n"
	for _, o := range options() {
		text += "complete -c tutti"
		for _, spelling := range o.spellings() {
			if strings.HasPrefix(spelling, "--") {
				text += " -l " + bare(spelling)
			} else {
				text += " -o " + bare(spelling)
			}
		}
		if o.value != "" {
			text += " -r"
		}
		text += " -d '" + escape(o.help) + "'\n"
	}
	return text
}
