package help

import (
	"fmt"
	"strings"

	"tutti/internal/cli"
)

const (
	showFlags = "--failed --json --html"
	topFlags  = "--once --json"
)

func spellings() (all []string) {
	for _, flag := range cli.Flags() {
		all = append(all, flag.Spellings...)
	}
	return all
}

// BashCompletion returns a script that completes flags and cli.Subcommands, and otherwise commands and files.
func BashCompletion() string {
	return `_tutti() {
	local word=${COMP_WORDS[COMP_CWORD]} words=
	[[ $word == -* ]] && words='` + strings.Join(spellings(), " ") + `'
	[[ $word != -* && $COMP_CWORD == 1 ]] && words='` + cli.Subcommands + `'
	[[ ${COMP_WORDS[1]} == status && $COMP_CWORD -gt 1 ]] && words='--stacks --json'
	[[ ${COMP_WORDS[1]} == top && $COMP_CWORD -gt 1 ]] && words='` + topFlags + `'
	[[ ${COMP_WORDS[1]} == show && $COMP_CWORD -gt 1 ]] && words='` + showFlags + `'
	[[ ${COMP_WORDS[1]} == show && $COMP_CWORD -gt 1 && $word != -* ]] && { COMPREPLY=(); return; }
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
		"fi\nif [[ $words[2] == show ]] && ((CURRENT > 2)); then compadd -- " + showFlags + "; _files; return; " +
		"fi\nif [[ $words[2] == top ]] && ((CURRENT > 2)); then compadd -- " + topFlags + "; return; " +
		"fi\n_arguments -S \\\n"
	for _, flag := range cli.Flags() {
		value := ""
		if flag.Value != "" {
			value = ":" + escape(flag.Value) + ":_files"
		}
		for _, spelling := range flag.Spellings {
			text += fmt.Sprintf("\t'*%s[%s]%s' \\\n", spelling, escape(flag.Help), value)
		}
	}
	return text + "\t'1:program: _alternative \"words:subcommand:(" + cli.Subcommands + ")\" " +
		"\"commands:program:_command_names -e\"' '*:argument:_files'\n"
}

// FishCompletion returns a script for fish.
func FishCompletion() string {
	escape := strings.NewReplacer(`\`, `\\`, "'", `\'`).Replace
	text := "complete -c tutti -n __fish_is_first_arg -a '" + cli.Subcommands + "'\n" +
		"complete -c tutti -n '__fish_seen_subcommand_from status' -l stacks\n" +
		"complete -c tutti -n '__fish_seen_subcommand_from top'" +
		strings.ReplaceAll(" "+topFlags, " --", " -l ") + "\n" +
		"complete -c tutti -n '__fish_seen_subcommand_from show'" +
		strings.ReplaceAll(" "+showFlags, " --", " -l ") + "\n"
	for _, flag := range cli.Flags() {
		text += "complete -c tutti"
		for _, spelling := range flag.Spellings {
			if strings.HasPrefix(spelling, "--") {
				text += " -l " + withoutDashes(spelling)
			} else {
				text += " -o " + withoutDashes(spelling)
			}
		}
		if flag.Value != "" {
			text += " -r"
		}
		text += " -d '" + escape(flag.Help) + "'\n"
	}
	return text
}
