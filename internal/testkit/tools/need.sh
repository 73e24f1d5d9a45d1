#!/bin/sh
# need.sh PROGRAM:PACKAGE... makes each program available to tests and benchmarks.
# One that is not on PATH is installed into .tools, which git ignores: from conda-forge,
# or from Debian where the packages are written as deb/PACKAGE.
set -eu
tools="$(cd "$(dirname "$0")/../../.." && pwd)/.tools"

from_conda() {
	installer=$(command -v micromamba || command -v mamba || command -v conda) || {
		echo "$program is missing. Put it on PATH, or install micromamba, mamba or conda to get it from conda-forge ($*)."
		exit 1
	}
	echo "Installing $* from conda-forge into $prefix"
	"$installer" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@"
}

# The packages and the libraries that the system lacks are only unpacked, so this needs no
# root and starts no service. bin gets the one program, since MariaDB also has a mysqld.
from_debian() {
	command -v apt-get >/dev/null || {
		echo "$program is missing. Put it on PATH (Debian has it in $*)."
		exit 1
	}
	if [ ! -d "$prefix/root" ]; then
		echo "Unpacking $* from Debian into $prefix"
		rm -rf "$prefix/apt"
		mkdir -p "$prefix/apt/lists/partial" "$prefix/bin"
		(
			cd "$prefix/apt"
			apt() { apt-get -o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD" -o "APT::Sandbox::User=$(id -un)" "$@"; }
			apt -qq update
			# shellcheck disable=SC2046 # several packages
			apt -qq download "$@" $(apt --simulate --no-install-recommends install "$@" | awk '$1 == "Inst" && $2 ~ /^lib/ { print $2 }')
			for package in *.deb; do dpkg --extract "$package" root; done
			mv root ..
		)
		rm -rf "$prefix/apt"
	fi
	cat >"$prefix/bin/$program" <<-SCRIPT
		#!/bin/sh
		root=\$(dirname "\$0")/../root
		export LD_LIBRARY_PATH="\$root/usr/lib/$(uname -m)-linux-gnu:\$root/lib/$(uname -m)-linux-gnu"
		exec "\$root/$(cd "$prefix/root" && find usr -path "usr/*bin/$program")" "\$@"
	SCRIPT
	chmod +x "$prefix/bin/$program"
}

for need in "$@"; do
	program=${need%%:*}
	packages=$(echo "${need#*:}" | tr , ' ')
	case $packages in
	deb/*) install=from_debian packages=${packages#deb/} ;;
	*) install=from_conda ;;
	esac
	prefix="$tools/${packages%%[ =]*}"
	# Python is wanted for its packages, so the one on PATH will not do.
	if [ -x "$prefix/bin/$program" ] || { [ "$program" != python ] && command -v "$program" >/dev/null; }; then
		continue
	fi
	# shellcheck disable=SC2086 # several packages
	$install $packages >&2
done
