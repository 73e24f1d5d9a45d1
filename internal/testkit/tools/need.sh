#!/bin/sh
# need.sh PROGRAM:PACKAGE... makes each program available to tests and benchmarks.
# One that is not on PATH is installed from conda-forge into .tools, which git ignores.
set -eu
tools="$(cd "$(dirname "$0")/../../.." && pwd)/.tools"

for need in "$@"; do
	program=${need%%:*}
	packages=$(echo "${need#*:}" | tr , ' ')
	prefix="$tools/${packages%%[ =]*}"
	# Python is wanted for its packages, so the one on PATH will not do.
	if [ -x "$prefix/bin/$program" ] || { [ "$program" != python ] && command -v "$program" >/dev/null; }; then
		continue
	fi
	installer=$(command -v micromamba || command -v mamba || command -v conda) || {
		echo "$program is missing. Put it on PATH, or install micromamba, mamba or conda to get it from conda-forge ($packages)." >&2
		exit 1
	}
	echo "Installing $packages from conda-forge into $prefix" >&2
	# shellcheck disable=SC2086 # several packages
	"$installer" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge $packages >&2
done
