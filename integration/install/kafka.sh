# The jars of a Kafka broker, and of the consumer that reads its topics back.
pom=$(cd ../sinks/servers && pwd)/pom.xml
jars=$FEEDD_TOOLS/kafka
cmp -s "$pom" "$jars/.installed" && exit
rm -rf "$jars"
MAVEN_OPTS="${MAVEN_OPTS:-} -XX:TieredStopAtLevel=1" mvn --batch-mode --quiet --file "$pom" \
  org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies -DoutputDirectory="$jars" -DincludeScope=runtime
cp "$pom" "$jars/.installed"
