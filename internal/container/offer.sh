# Apptainer and Singularity run this when a rank's wrapper starts them. What it exports reaches the container.
# A value is given as "=VALUE", or as "" if its variable is not set.

# is_wrappers NAME COPY tells a copy for the runtime that tutti did not make.
is_wrappers() {
	[[ -n $2 && $TUTTI_COPIES != *"|$1$2|"* ]]
}

is_literal() {
	[[ "${APPTAINER_NO_EVAL-$SINGULARITY_NO_EVAL} ${APPTAINER_COMPAT-$SINGULARITY_COMPAT}" =~ (1|[Tt]) ]]
}

# pass NAME APPTAINER_COPY SINGULARITY_COPY VALUE exports the wrapper's own copy, or else the value.
pass() {
	if is_wrappers "$1" "$2"; then
		return 0
	fi
	if is_wrappers "$1" "$3"; then
		if [[ -n $2 ]]; then
			export "$1$3"
		fi
		return 0
	fi

	# The runtime will read it as a shell reads text in double quotes.
	if ! is_literal; then
		set -- "$1" "$2" "$3" "${4//\\/\\\\}"
		set -- "$1" "$2" "$3" "${4//\$/\\\$}"
		set -- "$1" "$2" "$3" "${4//\`/\\\`}"
	fi
	if [[ -n $4 && $4 != "$2" ]]; then
		export "$1$4"
	fi
}

