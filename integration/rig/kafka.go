package rig

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
)

// smallJVM starts quickly, and takes little memory.
var smallJVM = []string{"-Xmx384m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-Djava.net.preferIPv4Stack=true"}

// installed returns a path in the folder of tools, and fails the test if it is missing.
func installed(t testing.TB, path string) string {
	t.Helper()
	path = filepath.Join(Tools(), path)
	_, err := os.Stat(path)
	require.NoError(t, err, "run integration/install.sh")
	return path
}

// KafkaServer is one node that is both broker and controller.
type KafkaServer struct {
	*Process
	Addr     string
	settings string
}

// Kafka starts a broker, and waits until it answers.
func Kafka(t testing.TB) *KafkaServer {
	t.Helper()
	dir, controller := t.TempDir(), FreeAddr(t)
	s := &KafkaServer{Addr: FreeAddr(t), settings: filepath.Join(dir, "server.properties")}
	// A short session lets a broker that was killed register again at once.
	require.NoError(t, os.WriteFile(s.settings, fmt.Appendf(nil, `process.roles=broker,controller
node.id=1
controller.quorum.voters=1@%[2]s
listeners=PLAINTEXT://%[1]s,CONTROLLER://%[2]s
controller.listener.names=CONTROLLER
log.dirs=%[3]s/log
offsets.topic.replication.factor=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1
log.cleaner.dedupe.buffer.size=4000000
log.index.size.max.bytes=1000000
broker.session.timeout.ms=4000
broker.heartbeat.interval.ms=500
`, s.Addr, controller, dir), 0o600))
	output, err := KafkaCommand(t, "kafka.tools.StorageTool", "format", "--cluster-id", "ZmVlZGQtdGVzdC1rYWZrYQ", "--config", s.settings).CombinedOutput()
	require.NoError(t, err, "%s", output)
	s.Restart(t)
	return s
}

// KafkaCommand returns the command that runs one of Kafka's main classes.
func KafkaCommand(t testing.TB, class string, args ...string) *exec.Cmd {
	t.Helper()
	return exec.Command("java", slices.Concat(smallJVM, []string{"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", installed(t, "kafka") + "/*", class}, args)...)
}

// Restart kills the broker if it runs, and starts it again on the same port and data.
func (s *KafkaServer) Restart(t testing.TB) {
	t.Helper()
	if s.Process != nil {
		s.Kill()
	}
	s.Process = Start(t, KafkaCommand(t, "kafka.Kafka", s.settings))
	s.AwaitPort(t, s.Addr)
	client, err := kgo.NewClient(kgo.SeedBrokers(s.Addr))
	require.NoError(t, err)
	defer client.Close()
	s.Await(t, func() error {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		return client.Ping(ctx)
	})
}
