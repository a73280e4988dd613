package main

import (
	"log/slog"
	"os"
	"os/exec"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/integration/rig"
	"github.com/feedd/feedd/server/embedded/natsserver"
)

const natsAddrVariable, natsDirVariable = "FEEDD_BENCH_NATS_ADDR", "FEEDD_BENCH_NATS_DIR"

// outsideNATS returns the URL of a server with NATS's default settings. It has a process of its own,
// since a publisher that shared its scheduler would have an edge.
func (b *bench) outsideNATS() string {
	self, err := os.Executable()
	require.NoError(b, err)
	addr, command := rig.FreeAddr(b), exec.Command(self)
	command.Env = append(os.Environ(), natsAddrVariable+"="+addr, natsDirVariable+"="+b.TempDir())
	rig.Start(b, command).AwaitPort(b, addr)
	return "nats://" + addr
}

// The program, or its test, is that server when outsideNATS starts it.
func init() {
	addr := os.Getenv(natsAddrVariable)
	if addr == "" {
		return
	}
	_, err := natsserver.Start(natsserver.Options{
		Addr: addr, Dir: os.Getenv(natsDirVariable), Logger: slog.New(slog.DiscardHandler),
		Configure: func(options *server.Options) { options.SyncAlways = false },
	})
	if err != nil {
		server.PrintAndDie(err.Error())
	}
	select {}
}
