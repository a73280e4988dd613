package jetstream

import (
	"cmp"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/emitter/jetstream/internal/frame"
	"github.com/feedd/feedd/internal/encoding"
	"github.com/feedd/feedd/internal/text/units"
	"github.com/feedd/feedd/internal/wire/subject"
)

const (
	defaultMaxAge       = 7 * 24 * time.Hour
	defaultMaxBytes     = 1 << 30
	defaultSyncInterval = 2 * time.Minute
	defaultArrowRows    = 1 << 16
	defaultBatchBytes   = 512 << 10
	minMaxBytes         = 4 << 10
	maxBatchRows        = 1 << 20
	maxRouteColumns     = 4
	maxShards           = 1 << 16
)

// Config says how a table is published. The zero value is one JSON message for each row change.
type Config struct {
	Prefix       string          `yaml:"prefix" doc:"What subjects start with; feedd by default."`
	Format       encoding.Format `yaml:"format" doc:"The format of messages: jsonl (the default), debezium, avro, protobuf or arrow."`
	BatchRows    int             `yaml:"batch_rows" doc:"The most rows in one message; 1 by default, and 65536 for arrow."`
	BatchBytes   units.Bytes     `yaml:"batch_bytes" doc:"About how large a message of several rows may grow; 512KiB by default."`
	RouteColumns []string        `yaml:"route_columns" doc:"Columns whose values follow the operation in a row's subject, a token each."`
	Shards       int             `yaml:"shards" doc:"Ends a row's subject in its key's hash modulo this number, so that workers can share a table."`
	MaxAge       units.Duration  `yaml:"max_age" doc:"How long the stream keeps a message that no consumer needs; 7d by default."`
	MaxBytes     units.Bytes     `yaml:"max_bytes" doc:"The size of the stream, at which it drops what no consumer needs, or else the publisher waits; 1GiB by default."`
	MaxMessages  int64           `yaml:"max_messages" doc:"The same as a number of messages; no limit by default."`
	MaxWait      units.Duration  `yaml:"max_wait" doc:"How long a consumer that makes no progress may keep the publisher waiting; by default, until just before the table's snapshots could expire."`
	Replicas     int             `yaml:"replicas" doc:"Copies of the stream; by default 3 in a NATS cluster and otherwise 1."`
	SyncInterval units.Duration  `yaml:"sync_interval" doc:"The NATS server's sync_interval, within which it may lose what it acknowledged; 2m by default."`
}

// Validate reports the first bad setting.
func (c Config) Validate() error {
	problem := ""
	switch {
	case c.BatchRows < 0 || c.BatchRows > maxBatchRows:
		problem = "batch_rows is from 1 to 1048576"
	case c.BatchBytes < 0 || c.BatchBytes > frame.ChunkBytes:
		problem = "batch_bytes is at most 8MiB"
	case len(c.RouteColumns) > maxRouteColumns:
		problem = "route_columns names at most 4 columns"
	case c.Shards < 0 || c.Shards > maxShards:
		problem = "shards is from 1 to 65536"
	case c.MaxAge < 0 || c.MaxAge > 0 && time.Duration(c.MaxAge) < 100*time.Millisecond:
		problem = "max_age is at least 100ms"
	case c.MaxBytes < 0 || c.MaxMessages < 0 || c.MaxWait < 0 || c.SyncInterval < 0:
		problem = "max_bytes, max_messages, max_wait and sync_interval cannot be negative"
	case c.MaxBytes > 0 && c.MaxBytes < minMaxBytes:
		problem = "max_bytes is at least 4KiB: give it a unit, as in 1GiB"
	case c.Replicas < 0 || c.Replicas > 5:
		problem = "replicas is from 1 to 5"
	}
	if problem != "" {
		return change.Errorf(change.InvalidArgument, "in the settings for NATS, %s", problem)
	}
	if _, err := encoding.NewMessages(c.format()); err != nil {
		return err
	}
	return subject.CheckPrefix(c.prefix())
}

func (c Config) routes() bool { return len(c.RouteColumns) > 0 || c.Shards > 0 }

func (c Config) prefix() string { return cmp.Or(c.Prefix, subject.DefaultPrefix) }

func (c Config) format() encoding.Format { return cmp.Or(c.Format, encoding.JSONL) }

func (c Config) batchBytes() int { return cmp.Or(int(c.BatchBytes), defaultBatchBytes) }

func (c Config) batchRows() int {
	if c.format() == encoding.Arrow {
		return cmp.Or(c.BatchRows, defaultArrowRows)
	}
	return cmp.Or(c.BatchRows, 1)
}

// unsynced is how long after its acknowledgement a message might still be lost. A sync pass itself takes time.
func (c Config) unsynced() time.Duration { return 2 * c.SyncInterval.Or(defaultSyncInterval) }
