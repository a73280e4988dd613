// Package config reads feedd's settings: one YAML file, under overrides from flags and FEEDD_* variables.
//
// The structs are the schema. Their yaml tags name the keys, their doc tags
// become the reference, and a zero value always means the default.
package config

import (
	"cmp"
	"log/slog"
	"maps"
	"path/filepath"

	"github.com/feedd/feedd/checkpoint/natskv"
	"github.com/feedd/feedd/delivery/subscriber"
	"github.com/feedd/feedd/differ"
	"github.com/feedd/feedd/emitter/jetstream"
	"github.com/feedd/feedd/emitter/jetstream/start"
	"github.com/feedd/feedd/internal/access/auth"
	"github.com/feedd/feedd/internal/access/certs"
	"github.com/feedd/feedd/internal/text/units"
	"github.com/feedd/feedd/server/cluster"
	"github.com/feedd/feedd/sinks"
	"github.com/feedd/feedd/table"
)

// Version is the newest version of the file that this release reads.
const Version = 1

// Where a server listens, and its clients look, unless told otherwise.
const (
	DefaultGRPCAddr = "127.0.0.1:7470"
	DefaultHTTPAddr = "127.0.0.1:7480"
)

// Config is all of feedd's settings.
type Config struct {
	Version int `yaml:"version" doc:"The version of this file's format: 1."`

	Catalog  string                `yaml:"catalog" doc:"The catalog of tables that name none: a URI, or a name from catalogs or .pyiceberg.yaml."`
	Catalogs map[string]Properties `yaml:"catalogs" doc:"Catalogs by name, each with Iceberg's usual properties, such as uri, warehouse and credential."`
	Storage  Properties            `yaml:"properties" doc:"Properties for every catalog and store, such as s3.endpoint; a catalog's own win."`
	Relocate []string              `yaml:"relocate" doc:"OLD=NEW pairs that map recorded path prefixes to where the files are." split:"no"`
	Tables   []Table               `yaml:"tables" doc:"The tables to serve. Text alone stands for an entry with only its table."`
	Exclude  []string              `yaml:"exclude" doc:"Patterns of tables that no pattern in tables takes."`
	Sinks    []sinks.Config        `yaml:"sinks" doc:"Files, webhooks, databases, topics, indexes and caches to deliver tables into."`
	// Settings apply to every table that lacks its own.
	Settings `yaml:",inline"`

	DiscoverEvery     units.Duration `yaml:"discover_every" doc:"How often patterns look for new tables; 30s by default."`
	RequestsPerSecond float64        `yaml:"requests_per_second" doc:"A cap on the polls of all tables together; none by default."`

	DataDir   string      `yaml:"data_dir" doc:"The folder for checkpoints, embedded NATS streams, spill files and caches; feedd-data by default."`
	Memory    units.Bytes `yaml:"memory" doc:"The budget for diffs, shared by all tables and readers; 256MiB by default. The process stays within about twice this."`
	Threads   int         `yaml:"threads" doc:"How many cores diffs may use; all by default."`
	CacheSize units.Bytes `yaml:"cache_size" doc:"A limit on the disk cache of files that equality deletes hit."`
	SpillSize units.Bytes `yaml:"spill_size" doc:"A limit on spill files, past which a step fails."`

	Tokens               []auth.Token `yaml:"tokens" doc:"Bearer tokens. With any, every caller of gRPC, HTTP and the embedded NATS server needs one."`
	TLS                  certs.Config `yaml:"tls"`
	AllowUnauthenticated bool         `yaml:"allow_unauthenticated" doc:"Listen beyond loopback even without tokens or client certificates."`

	Limits      subscriber.Limits `yaml:"limits"`
	GRPC        GRPC              `yaml:"grpc"`
	HTTP        HTTP              `yaml:"http"`
	NATS        NATS              `yaml:"nats"`
	Checkpoints Checkpoints       `yaml:"checkpoints"`
	Cluster     cluster.Config    `yaml:"cluster"`
	Log         Log               `yaml:"log"`

	// file is the one that the settings were read from, if any.
	file      string
	overrides []Override
}

// Properties are settings with Iceberg's names. In the file, nested keys join with dots.
type Properties map[string]string

// Under returns the properties, with own in their place where it has them.
func (p Properties) Under(own map[string]string) map[string]string {
	merged := map[string]string{}
	maps.Copy(merged, p)
	maps.Copy(merged, own)
	return merged
}

// GRPC configures the gRPC listener.
type GRPC struct {
	Addr string `yaml:"addr" doc:"Where gRPC listens; 127.0.0.1:7470 by default."`
}

// HTTP configures the HTTP listener.
type HTTP struct {
	Addr    string   `yaml:"addr" doc:"Where HTTP listens; 127.0.0.1:7480 by default."`
	Hosts   []string `yaml:"hosts" doc:"Host names, besides localhost and addresses, under which a server without tokens answers."`
	Origins []string `yaml:"origins" doc:"Origins, such as https://app.example.com, whose web pages may read feeds and status."`
	Pprof   bool     `yaml:"pprof" doc:"Serve Go's profiles under /debug/pprof/, to admins."`
}

// NATS says which NATS server to publish to.
type NATS struct {
	Off     bool                 `yaml:"off" doc:"Serve without NATS."`
	Addr    string               `yaml:"addr" doc:"Where the embedded server listens; 127.0.0.1:4222 by default."`
	Outside jetstream.Connection `yaml:",inline"`
	Start   start.Config         `yaml:"start"`
}

// Checkpoints says where durable positions are kept.
type Checkpoints struct {
	Store         string `yaml:"store" doc:"file, the default, keeps them in data_dir; nats keeps them in a key-value bucket, and lets replicas share the tables." one-of:"file,nats"`
	natskv.Config `yaml:",inline"`
}

// Shared reports whether other replicas may use the same checkpoints.
func (c Checkpoints) Shared() bool { return c.Store == "nats" }

// Log configures the logs, which go to standard error.
type Log struct {
	Level  slog.Level `yaml:"level" doc:"debug, info, warn or error; info by default."`
	Format string     `yaml:"format" doc:"text, the default, or json." one-of:"text,json"`
}

// Relocations returns the parsed pairs of Relocate.
func (c Config) Relocations() ([]table.Relocation, error) {
	relocations := make([]table.Relocation, len(c.Relocate))
	for i, text := range c.Relocate {
		var err error
		if relocations[i], err = table.ParseRelocation(text); err != nil {
			return nil, err
		}
	}
	return relocations, nil
}

// SinksOf returns the sinks of a served table, each with the table's own name.
func (c Config) SinksOf(table string) []sinks.Config {
	own := sinks.Of(c.Sinks, table)
	for i, sink := range own {
		if sink.Path != "" {
			own[i].Storage = c.Storage.Under(sink.Storage)
		}
	}
	return own
}

// Engine returns the differ's options. With a dir they are a server's, which follows its tables and keeps
// its cache there. With "", files go to a temporary folder.
func (c Config) Engine(dir string) differ.Options {
	return differ.Options{
		Memory: int64(c.Memory), Threads: c.Threads, CacheBytes: int64(c.CacheSize), SpillBytes: int64(c.SpillSize),
		Dir: dir, Following: dir != "", KeepCache: dir != "",
	}
}

// Dir returns the data folder.
func (c Config) Dir() string { return cmp.Or(c.DataDir, "feedd-data") }

// CheckpointFlags returns the flags with which "feedd checkpoint" finds these checkpoints, from any folder of the machine.
func (c Config) CheckpointFlags() (flags []string) {
	absolute := func(path string) string {
		whole, _ := filepath.Abs(path)
		return cmp.Or(whole, path)
	}
	if !c.Checkpoints.Shared() {
		return []string{"--data-dir", absolute(c.Dir())}
	}
	if c.file != "" {
		flags = append(flags, "--config", absolute(c.file))
	}
	if c.file == "" || c.Overrides("nats.url") || c.Overrides("checkpoints.store") {
		flags = append(flags, "--nats-url", c.NATS.Outside.PublicURL())
	}
	return flags
}

// CheckpointDir returns the folder of the file store.
func (c Config) CheckpointDir() string { return filepath.Join(c.Dir(), "checkpoints") }
