# OpenSearch and Valkey, for the sinks. They have a prefix of their own, since OpenSearch brings a Java.
packages=(opensearch=3.5 valkey-server=9.1)
prefix=$FEEDD_TOOLS/search
[ "$(cat "$prefix/.installed" 2>/dev/null)" = "${packages[*]}" ] && exit
rm -rf "$prefix"
micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge "${packages[@]}"
echo "${packages[*]}" >"$prefix/.installed"
