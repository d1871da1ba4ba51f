# Apptainer and Singularity run this when a rank's wrapper starts them. What it exports reaches the container.
# A value is given as "=VALUE", or as "" if its variable is not set.

# is_wrappers COPY RECORD tells a copy for the runtime that tutti did not make.
is_wrappers() {
	[[ -n $1 && $1 != "$2" ]]
}

is_literal() {
	[[ "${APPTAINER_NO_EVAL-$SINGULARITY_NO_EVAL} ${APPTAINER_COMPAT-$SINGULARITY_COMPAT}" =~ (1|[Tt]) ]]
}

# escape VALUE sets TUTTI_ESCAPED as escaper would, since the runtime reads a value as text in double quotes.
escape() {
	set -- "$1" '\\' '\$' '\`' '\\${0:+}'
	TUTTI_ESCAPED=${1//[\\]/"$2"}
	TUTTI_ESCAPED=${TUTTI_ESCAPED//[$]/"$3"}
	TUTTI_ESCAPED=${TUTTI_ESCAPED//[\`]/"$4"}
	TUTTI_ESCAPED=${TUTTI_ESCAPED//[\\][\\]/"$5"}
}

# The runtimes' own shells differ. Where escape goes wrong, a value that needs it is left out, and so is never run.
can_escape() {
	escape '\\$`'
	[[ $TUTTI_ESCAPED == '\\${0:+}\\${0:+}\$\`' ]]
}

is_plain() {
	[[ $1 != *[$]* && $1 != *[\`]* && $1 != *[\\]* ]]
}

# pass NAME APPTAINER_COPY SINGULARITY_COPY VALUE RECORD exports the wrapper's own copy, or else the value.
pass() {
	if is_wrappers "$2" "$5"; then
		return 0
	fi
	if is_wrappers "$3" "$5"; then
		if [[ -n $2 ]]; then
			export "$1$3"
		fi
		return 0
	fi

	if ! is_plain "$4" && ! is_literal; then
		can_escape && escape "$4" || TUTTI_ESCAPED=
		set -- "$1" "$2" "$3" "$TUTTI_ESCAPED"
		unset TUTTI_ESCAPED
	fi
	if [[ -n $4 && $4 != "$2" ]]; then
		export "$1$4"
	fi
}

