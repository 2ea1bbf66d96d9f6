# Sourced by the scripts that fetch things. Each recipe in this folder makes one folder under $tools,
# which all checkouts share, and changes nothing else on the machine.
set -euo pipefail
tools=${XDG_CACHE_HOME:-$HOME/.cache}/litegpu-tools

# Usage: install_packages PACKAGE...
install_packages() {
  local package missing=() as_root=(env DEBIAN_FRONTEND=noninteractive)
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  echo "Installing ${missing[*]}" >&2
  ((EUID == 0)) || as_root=(sudo "${as_root[@]}")
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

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

# Usage: fetch_driver RECIPE, from the checkout's root
fetch_driver() { "scripts/tools/$1" || echo "scripts/tools/$1 failed, so the tests on that driver will be skipped." >&2; }

# Usage: install_conda PACKAGE...
install_conda() { micromamba create -q -y --override-channels -c conda-forge -p "$PWD/conda" "$@" >/dev/null; }

# Usage: fetch ARCHITECTURE FOLDER APT_GET_ARGUMENT...
# Runs apt-get in FOLDER on the machine's mirror, with apt state of its own. Packages are of
# Debian 12 or its backports, unless $suites names others. Their sources need kind=deb-src.
fetch() {
  local state mirror suite
  mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI) $(RELEASE)' | awk '$2 == "bookworm" && !seen++ { print $1 }')
  state=$(mktemp -d)
  mkdir -p "$state/lists/partial"
  for suite in ${suites:-bookworm bookworm-backports}; do
    echo "${kind:-deb} [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main"
  done >"$state/sources.list"
  local apt=(apt-get -qq -o APT::Sandbox::User= -o Acquire::Languages=none
    -o "Dir::Etc::sourcelist=$state/sources.list" -o Dir::Etc::sourceparts=-
    -o "Dir::State::lists=$state/lists" -o Dir::State::status=/dev/null -o "Dir::Cache=$state"
    -o "APT::Architecture=$1" -o "APT::Architectures=$1")
  "${apt[@]}" update
  (cd "$2" && "${apt[@]}" "${@:3}")
  rm -r "$state"
}

# Usage: unpack_debian ARCHITECTURE FOLDER PACKAGE...
unpack_debian() {
  local packages package
  packages=$(mktemp -d)
  fetch "$1" "$packages" download "${@:3}"
  mkdir -p "$2"
  for package in "$packages"/*.deb; do dpkg -x "$package" "$2"; done
  rm -r "$packages"
}

# Usage: unpack_glslang ARCHITECTURE FOLDER OBJCOPY
# Debian 13's static libraries ask nothing of Debian 12's but strtol and its kin under new names.
# They also name a marker of the newer libstdc++, which they never call.
unpack_glslang() {
  local packages name renames=(--strip-symbol=_ZSt21ios_base_library_initv)
  packages=$(mktemp -d)
  suites=trixie unpack_debian "$1" "$packages" glslang-dev spirv-tools libvulkan-dev
  for name in strtol strtoll strtoul strtoull; do renames+=("--redefine-sym=__isoc23_$name=$name"); done
  mkdir -p "$2/lib"
  mv "$packages/usr/include" "$2"
  for name in glslang glslang-default-resource-limits SPIRV-Tools SPIRV-Tools-opt; do
    "$3" "${renames[@]}" "$packages"/usr/lib/*/"lib$name.a" "$2/lib/lib$name.a"
  done
  rm -r "$packages"
}

# Usage: build_abseil FOLDER CMAKE_ARGUMENT...
# Debian's own static Abseil is not position-independent, so it cannot go into a shared library.
build_abseil() {
  local work
  work=$(mktemp -d)
  suites=bookworm kind=deb-src fetch "$(dpkg --print-architecture)" "$work" source abseil >/dev/null
  cmake -S "$work"/abseil-*/ -B "$work/build" -G Ninja -DCMAKE_CXX_STANDARD=14 -DCMAKE_CXX_FLAGS="-O2 -DNDEBUG -w" \
    -DCMAKE_POSITION_INDEPENDENT_CODE=ON -DCMAKE_ARCHIVE_OUTPUT_DIRECTORY="$PWD/$1" -DABSL_PROPAGATE_CXX_STD=ON \
    --log-level=ERROR "${@:2}"
  ninja -C "$work/build" --quiet -j "$(nproc)" statusor str_format_internal
  rm -r "$work"
}

# Usage: label_wheel FROM_FOLDER TO_FOLDER AUDITWHEEL_ARGUMENT...
# Gives a wheel its manylinux tag, and fails if its library needs others that would have to be copied in.
label_wheel() {
  PATH=$PWD/.venv/bin:$PATH auditwheel repair -w "$1/labelled" "${@:3}" "$1"/*.whl 2>"$1/log" || { cat "$1/log" >&2; return 1; }
  if .venv/bin/python -m zipfile -l "$1"/labelled/*.whl | grep 'litegpu\.libs/.*\.so' >&2; then
    echo "The wheel's library would not work without these." >&2
    return 1
  fi
  mkdir -p "$2"
  mv -v "$1"/labelled/*.whl "$2"
}
