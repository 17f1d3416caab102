#!/bin/sh
# Installs the programs that the tests need and this machine lacks, by apt or
# Homebrew. Anywhere else it names them and fails.
set -eu
PATH=$PATH:/usr/sbin

has() {
	for program; do
		if command -v "$program" >/dev/null; then return 0; fi
	done
	return 1
}

apt='' brew=''
if ! has "${ROLLUPD_TEST_REDIS:-redis-server}"; then
	apt="$apt redis-server" brew="$brew redis"
fi
if ! has "${ROLLUPD_TEST_MYSQL:-mariadbd}"; then
	apt="$apt mariadb-server" brew="$brew mariadb"
fi
if ! has chromium chromium-browser google-chrome '/Applications/Google Chrome.app/Contents/MacOS/Google Chrome'; then
	apt="$apt chromium" brew="$brew google-chrome"
fi
# The README's commands use curl, and the upgrade test gets the release from git.
for tool in curl git; do
	if ! has "$tool"; then
		apt="$apt $tool" brew="$brew $tool"
	fi
done
# The race detector needs a C compiler.
if ! has cc; then
	apt="$apt gcc libc6-dev" brew="$brew gcc"
fi
[ -n "$apt" ] || exit 0

if has apt-get; then
	echo "Installing$apt"
	sudo=''
	[ "$(id -u)" = 0 ] || sudo=sudo
	$sudo apt-get update -qq
	$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $apt
elif has brew; then
	echo "Installing$brew"
	brew install $brew
else
	echo "The tests need these packages (Debian's names):$apt. Install them and try again." >&2
	exit 1
fi
