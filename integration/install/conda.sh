# Linters and servers from conda-forge.
packages=(buf=1.66.0 golangci-lint=2.12.2 minio-server grpcurl postgresql=17 sqlite prometheus)
prefix=$FEEDD_TOOLS/conda
[ "$(cat "$prefix/.installed" 2>/dev/null)" = "${packages[*]}" ] && exit
action=create
[ -d "$prefix/conda-meta" ] && action=install
micromamba "$action" --yes --quiet --prefix "$prefix" --channel conda-forge "${packages[@]}"
echo "${packages[*]}" >"$prefix/.installed"
