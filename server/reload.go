package server

import (
	"context"
	"reflect"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/access/auth"
	"github.com/feedd/feedd/server/config"
	"github.com/feedd/feedd/server/sources"
)

// Reload takes on new tables, catalogs, sinks and tokens, and leaves the streams of tables that stay.
// After an error the old settings are still in force.
func (s *Server) Reload(ctx context.Context, settings config.Config) error {
	if len(settings.Tables) == 0 {
		return change.Errorf(change.InvalidArgument, "the new settings have no table: stop the server to serve none")
	}
	keyring, err := s.loadKeyring(settings)
	if err != nil {
		return err
	}
	if err := s.apply(ctx, settings, keyring); err != nil {
		return err
	}
	if fixed := needRestart(s.started, settings); len(fixed) > 0 {
		s.logger.Warn("some settings take effect only at a restart", "keys", fixed)
	}
	s.logger.Info("reloaded the settings", "tables", len(s.tables.Tables()))
	return nil
}

// apply changes the tokens after the last check and before the tables, so that no new table is served under the old ones.
func (s *Server) apply(ctx context.Context, settings config.Config, keyring *auth.Keyring) error {
	return s.tables.Apply(ctx, settings, func(all []sources.Source) error {
		waiting, err := sources.CheckSinks(ctx, settings.Sinks, all)
		if err != nil {
			return err
		}
		for _, sink := range waiting {
			s.logger.Warn("a sink waits for a pattern to find its table", "sink", sink.Name, "table", sink.Table)
		}
		return s.useKeyring(keyring)
	})
}

func needRestart(old, fresh config.Config) (keys []string) {
	for _, section := range []struct {
		key        string
		old, fresh any
	}{
		{"data_dir", old.DataDir, fresh.DataDir},
		{"memory, threads, cache_size, spill_size", old.Engine(""), fresh.Engine("")},
		{"requests_per_second", old.RequestsPerSecond, fresh.RequestsPerSecond},
		{"limits", old.Limits, fresh.Limits},
		{"tls", old.TLS, fresh.TLS},
		{"grpc", old.GRPC, fresh.GRPC},
		{"http", old.HTTP, fresh.HTTP},
		{"nats", old.NATS, fresh.NATS},
		{"checkpoints", old.Checkpoints, fresh.Checkpoints},
		{"cluster", old.Cluster, fresh.Cluster},
		{"log", old.Log, fresh.Log},
	} {
		if !reflect.DeepEqual(section.old, section.fresh) {
			keys = append(keys, section.key)
		}
	}
	return keys
}
