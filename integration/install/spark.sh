# Spark, with Iceberg's runtime among its jars and what the Python client needs.
venv=$FEEDD_TOOLS/spark
cmp -s spark.sh "$venv/.installed" && exit
[ -x "$venv/bin/pip" ] || python3 -m venv "$venv"
"$venv/bin/pip" install --quiet --no-compile --disable-pip-version-check pyspark==4.1.2 pyarrow pytest grpcio googleapis-common-protos
MAVEN_OPTS="${MAVEN_OPTS:-} -XX:TieredStopAtLevel=1" mvn --batch-mode --quiet dependency:copy \
  -Dartifact=org.apache.iceberg:iceberg-spark-runtime-4.1_2.13:1.12.0 -DoutputDirectory="$(echo "$venv"/lib/*/site-packages/pyspark/jars)"
cp spark.sh "$venv/.installed"
