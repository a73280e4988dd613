# The released feedd, for the upgrade test. It is built from this repository's history with the caller's flags, so that the build cache serves.
release=435c29a
binary=$FEEDD_TOOLS/bin/feedd-$release
[ -x "$binary" ] && exit
source=$(mktemp -d)
trap 'rm -rf "$source"' EXIT
git -C ../.. archive $release | tar -x -C "$source"
(cd "$source" && go build -ldflags='-s -w' -o "$binary" ./cmd/feedd)
