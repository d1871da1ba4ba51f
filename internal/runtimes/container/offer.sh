# Apptainer and Singularity run this when a wrapper of tutti's ranks starts them. What it exports reaches the container.
# It is the same for all jobs, and does nothing once the job's folder is gone.
# A value is given as "=VALUE", or as "" if its variable is not set.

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

# pass NAME DEFAULT VALUE COPIED exports a variable, unless the wrapper has made its own copy for the runtime.
pass() {
	if [[ -n $4 || -z $2$3 ]]; then
		return 0
	fi

	set -- "$1" "${3:-$2}"
	if ! is_plain "$2" && ! is_literal; then
		can_escape && escape "$2" || TUTTI_ESCAPED=
		set -- "$1" "$TUTTI_ESCAPED"
		unset TUTTI_ESCAPED
	fi
	if [[ -n $2 ]]; then
		export "$1$2"
	fi
}

# The runtime lets this file list a folder, but read no file. So each entry is named NAME or NAME=DEFAULT.
pass_all() {
	local tutti_entry tutti_name
	for tutti_entry in *; do
		tutti_name=${tutti_entry%%=*}
		[[ $tutti_name =~ ^[A-Za-z_][A-Za-z0-9_]*$ ]] || continue

		set -- "$tutti_name" "${tutti_entry#$tutti_name}"
		eval 'pass "$1" "$2" "${'$1'+=$'$1'}" "${APPTAINERENV_'$1'+set}${SINGULARITYENV_'$1'+set}"'
	done
}

if [[ -n $TUTTI_OFFER && -d $TUTTI_OFFER ]]; then
	cd "$TUTTI_OFFER" && pass_all
	unset OLDPWD
fi
