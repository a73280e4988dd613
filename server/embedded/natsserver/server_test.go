package natsserver

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
)

func TestStartNamesWhatIsWrongWithTheAddress(t *testing.T) {
	first, err := Start(Options{Addr: ":0", Dir: t.TempDir()})
	require.NoError(t, err)
	defer first.Close()
	addr := strings.TrimPrefix(first.URL(), "nats://")
	assert.True(t, strings.HasPrefix(addr, "127.0.0.1:"), "no host means loopback")

	_, err = Start(Options{Addr: addr, Dir: t.TempDir()})
	assert.Equal(t, change.Conflict, change.ReasonOf(err))
	assert.ErrorContains(t, err, "--nats-addr")
	for _, bad := range []string{"4222", "localhost:nats", "localhost:70000"} {
		_, err = Start(Options{Addr: bad, Dir: t.TempDir()})
		assert.Equal(t, change.InvalidArgument, change.ReasonOf(err), bad)
	}
}
