package server

import (
	"context"
	"reflect"
	"slices"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/access/auth"
	"github.com/feedd/feedd/internal/text/names"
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
		if err := checkSinks(settings, all); err != nil {
			return err
		}
		return s.useKeyring(keyring)
	})
}

// checkSinks refuses a sink whose table can never be served, which would otherwise wait for ever in silence.
func checkSinks(settings config.Config, all []sources.Source) error {
	for _, sink := range settings.Sinks {
		if slices.ContainsFunc(all, func(source sources.Source) bool { return source.Name == sink.Table || source.Covers(sink.Table) }) {
			continue
		}
		var served []string
		for _, source := range all {
			served = append(served, source.Name)
		}
		return change.Errorf(change.InvalidArgument, "sink %q reads table %q, which is not served%s", sink.Name, sink.Table, names.Suggestion(sink.Table, served))
	}
	return nil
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
