package main

import (
	"cmp"
	"log/slog"

	natsjs "github.com/nats-io/nats.go/jetstream"
	"github.com/spf13/cobra"

	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/checkpoint/file"
	"github.com/feedd/feedd/checkpoint/natskv"
	"github.com/feedd/feedd/delivery/journal"
	"github.com/feedd/feedd/emitter/jetstream"
	"github.com/feedd/feedd/server/config"
)

// access is what a subcommand does to a store.
type access int

const (
	reads access = iota
	edits
	creates
)

func withStore(command *cobra.Command, settings config.Config, needed access, use func(checkpoint.Store) error) (err error) {
	var store checkpoint.Store
	if usesNATS(settings) {
		if settings.NATS.Outside.URL == "" {
			return config.ErrNoSharedNATS
		}
		js, err := connectJetStream(settings.NATS.Outside, nil)
		if err != nil {
			return err
		}
		defer js.Conn().Close()
		if store, err = natskv.Open(command.Context(), js, settings.Checkpoints.Config); err != nil {
			return err
		}
	} else if store, err = file.OpenBeside(settings.CheckpointDir()); err != nil && needed == creates {
		store, err = file.Open(settings.CheckpointDir())
	}
	if err != nil {
		return err
	}
	if err = use(store); err == nil && needed != reads {
		err = journal.AnnounceEdit(command.Context(), store)
	}
	return cmp.Or(err, store.Close())
}

// usesNATS takes a URL or a folder alone to name the store. A flag wins over the variables, which may be a server's.
func usesNATS(settings config.Config) bool {
	url, folder, chosen := settings.HasFlag("nats.url"), settings.HasFlag("data_dir"), settings.Overrides("checkpoints.store")
	switch {
	case url && !folder:
		return true
	case folder && !url && chosen:
		return false
	default:
		return settings.Checkpoints.Shared() || settings.Overrides("nats.url") && !settings.Overrides("data_dir") && !chosen
	}
}

func connectJetStream(connection jetstream.Connection, logger *slog.Logger) (natsjs.JetStream, error) {
	conn, err := connection.Connect(logger)
	if err != nil {
		return nil, err
	}
	return connection.JetStream(conn)
}
