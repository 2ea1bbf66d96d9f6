# Sourced by the recipes in this folder. Each makes one folder under $tools, which all checkouts
# share, and changes nothing else on the machine.
set -euo pipefail
tools=${XDG_CACHE_HOME:-$HOME/.cache}/litegpu-tools

# Enters the recipe's folder, emptied, or ends the recipe if the folder was made from this very text.
begin() {
  recipe=$(sha256sum <"$0")
  local folder
  folder=$tools/$(basename "$0")
  mkdir -p "$tools"
  exec 9>"$folder.lock"
  flock 9
  [[ $(cat "$folder/ready" 2>/dev/null) != "$recipe" ]] || exit 0
  echo "Making $folder" >&2
  rm -rf "$folder"
  mkdir "$folder"
  cd "$folder"
}

finish() { echo "$recipe" >ready; }

# Usage: conda_forge FOLDER PACKAGE...
conda_forge() { micromamba create -q -y --override-channels -c conda-forge -p "$PWD/$1" "${@:2}" >/dev/null; }

# Usage: unpack_debian ARCHITECTURE FOLDER PACKAGE...
# Takes packages of Debian 12 or its backports from the machine's mirror, with apt state of its own.
unpack_debian() {
  local architecture=$1 folder=$2 state mirror suite package
  shift 2
  mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI) $(RELEASE)' | awk '$2 == "bookworm" && !seen++ { print $1 }')
  state=$(mktemp -d)
  mkdir -p "$state"/{lists/partial,packages} "$folder"
  for suite in bookworm bookworm-backports; do
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main"
  done >"$state/sources.list"
  local apt=(apt-get -qq -o APT::Sandbox::User= -o Acquire::Languages=none
    -o "Dir::Etc::sourcelist=$state/sources.list" -o Dir::Etc::sourceparts=-
    -o "Dir::State::lists=$state/lists" -o Dir::State::status=/dev/null -o "Dir::Cache=$state"
    -o "APT::Architecture=$architecture" -o "APT::Architectures=$architecture")
  "${apt[@]}" update
  (cd "$state/packages" && "${apt[@]}" download "$@")
  for package in "$state"/packages/*.deb; do dpkg -x "$package" "$folder"; done
  rm -r "$state"
}
