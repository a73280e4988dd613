# A Spark whose Python sources have read limits and availableNow. Iceberg has no runtime for it, so it goes on spark.sh's PYTHONPATH for one test.
folder=$FEEDD_TOOLS/spark-latest
cmp -s spark-latest.sh "$folder/.installed" && exit
rm -rf "$folder"
python3 -m venv "$folder/venv"
"$folder/venv/bin/pip" install --quiet --no-compile --disable-pip-version-check --no-deps --target "$folder/site" pyspark==4.3.0
cp spark-latest.sh "$folder/.installed"
