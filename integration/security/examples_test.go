//go:build servers

package security

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/integration/rig"
	"github.com/feedd/feedd/internal/wire/subject"
	"github.com/feedd/feedd/server/config"
	"github.com/feedd/feedd/server/embedded/natsserver"
)

// excerpt copies what lies between two marks in a file of the repository, and returns the copy's path.
func excerpt(t *testing.T, file, start, end string) string {
	whole, err := os.ReadFile(filepath.Join(rig.Root(), file))
	require.NoError(t, err)
	_, text, found := strings.Cut(string(whole), start)
	require.True(t, found)
	text, _, _ = strings.Cut(text, end)
	return write(t, filepath.Join(t.TempDir(), "excerpt"), text)
}

func TestTheExampleSettingsLoad(t *testing.T) {
	t.Setenv("BILLING_TOKEN", "billing")
	t.Setenv("PROMETHEUS_TOKEN_SHA256", strings.Repeat("ab", 32))
	for _, path := range []string{excerpt(t, "docs/security.md", "```yaml\n", "```"), excerpt(t, "deploy/kubernetes.yaml", "feedd.yaml: |\n", "---")} {
		settings, err := config.Load(path, nil)
		require.NoError(t, err)
		require.True(t, settings.TLS.On() && len(settings.Tokens) > 0)
	}
}

func TestTheAccountsForAnOutsideServerLetATeamOnlyConsume(t *testing.T) {
	t.Setenv("FEEDD_PASSWORD", "one")
	t.Setenv("BILLING_PASSWORD", "two")
	outside, err := natsserver.Start(natsserver.Options{Addr: ":0", Dir: t.TempDir(), Configure: func(options *server.Options) {
		require.NoError(t, options.ProcessConfigFile(excerpt(t, "docs/security.md", "```conf\n", "```")))
	}})
	require.NoError(t, err)
	t.Cleanup(outside.Close)
	rig.Serve(t, "sales.orders="+oneRow(t), "--nats-url", strings.Replace(outside.URL(), "//", "//feedd:one@", 1))
	connect := func(user, password, prefix string) jetstream.JetStream {
		conn, err := nats.Connect(outside.URL(), nats.UserInfo(user, password))
		require.NoError(t, err)
		t.Cleanup(conn.Close)
		js, err := jetstream.NewWithAPIPrefix(conn, prefix)
		require.NoError(t, err)
		return js
	}
	operator, team := connect("feedd", "one", "$JS.API"), connect("billing", "two", "FEEDS")
	var stream string
	rig.Eventually(t, func() (err error) {
		stream, err = subject.FindStream(t.Context(), operator, subject.DefaultPrefix, "sales.orders")
		return err
	})
	insert := subject.Of(subject.DefaultPrefix, "sales.orders", change.OpInsert)
	_, err = operator.CreateConsumer(t.Context(), stream, jetstream.ConsumerConfig{Durable: "billing", FilterSubject: insert})
	require.NoError(t, err)

	consumer, err := team.Consumer(t.Context(), stream, "billing")
	require.NoError(t, err)
	message, err := consumer.Next(jetstream.FetchMaxWait(time.Minute))
	require.NoError(t, err)
	require.Contains(t, string(message.Data()), `{"n":1}`)
	require.NoError(t, message.DoubleAck(t.Context()))
	require.ErrorIs(t, team.DeleteStream(t.Context(), stream), nats.ErrNoResponders)
	_, err = team.Publish(t.Context(), insert, nil)
	require.ErrorIs(t, err, jetstream.ErrNoStreamResponse)
}
