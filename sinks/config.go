package sinks

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/internal/encoding"
	"github.com/feedd/feedd/internal/text/units"
	"github.com/feedd/feedd/table/filter"
)

// Config describes one sink, or with a pattern one for each table that matches. Zero values mean the defaults.
// A setting's documentation starts with the types that have it, unless all do.
type Config struct {
	Name    string   `yaml:"name" doc:"Names the sink and its checkpoint; no two sinks of a table may share one."`
	Table   string   `yaml:"table" doc:"The table to read, by the name under which it is served, or a pattern such as shop.*."`
	Exclude []string `yaml:"exclude" doc:"Patterns of the tables that a pattern leaves out."`
	Type    string   `yaml:"type" doc:"files, webhook, or one of the copies: sql, kafka, opensearch or valkey."`

	From    string      `yaml:"from" doc:"Where a sink without a position starts (default current); a copy takes only current or earliest."`
	Branch  string      `yaml:"branch" doc:"The branch to read, in place of the table's."`
	Key     []string    `yaml:"key" doc:"The columns that pair rows into updates and are a copy's key, in place of the table's."`
	Columns []string    `yaml:"columns" doc:"The columns to deliver, in place of the table's."`
	Filter  string      `yaml:"filter" doc:"A condition that rows must meet, in place of the table's."`
	Ops     []change.Op `yaml:"ops" doc:"files, webhook: the operations to deliver, of insert, update and delete."`

	Format encoding.Format `yaml:"format" doc:"files, webhook, kafka: for files parquet (default), avro, jsonl, debezium, csv or arrow; for a webhook jsonl (default) or debezium; for Kafka json (default), debezium or avro."`

	Path      string            `yaml:"path" doc:"files: the folder that the sink has to itself, local or on an object store."`
	Storage   map[string]string `yaml:"storage" doc:"files: properties of the object store, such as s3.endpoint."`
	RollSize  units.Bytes       `yaml:"roll_size" doc:"files: finish a file once it is this large (default 128MiB)."`
	RollRows  int64             `yaml:"roll_rows" doc:"files: finish a file at this many row changes (default no limit)."`
	RollAfter units.Duration    `yaml:"roll_after" doc:"files: finish a file at the first end of a step once it is this old (default 1m)."`

	URL       string            `yaml:"url" doc:"webhook, sql, opensearch, valkey: the address, such as https://HOST/PATH, postgres://USER:PASSWORD@HOST/DATABASE, sqlite:PATH or valkey://HOST."`
	Secret    string            `yaml:"secret" doc:"webhook: the key that signs each request, as text or as whsec_ and base64."`
	Headers   map[string]string `yaml:"headers" doc:"webhook, opensearch: more request headers, such as Authorization."`
	BatchRows int               `yaml:"batch_rows" doc:"webhook: the most row changes in a request (default 1000)."`
	BatchSize units.Bytes       `yaml:"batch_size" doc:"webhook: the most bytes of row changes in a request, unless one is larger (default 512KiB)."`
	Timeout   units.Duration    `yaml:"timeout" doc:"webhook: how long to wait for an answer before trying again (default 30s)."`

	EveryCommit bool           `yaml:"every_commit" doc:"sql, kafka, opensearch, valkey: apply each commit, instead of going to the head by one net step."`
	CheckEvery  units.Duration `yaml:"check_every" doc:"sql, kafka, opensearch, valkey: compare the copy with the table this often, and show a difference in status (default never)."`
	Connections int            `yaml:"connections" doc:"sql, opensearch, valkey: how many connections the sinks with this url share (default 4)."`

	TargetTable string `yaml:"target_table" doc:"sql: the table that the sink keeps, and creates if need be (default {table})."`
	PrimaryKey  *bool  `yaml:"primary_key" doc:"sql: false makes a new copy without a primary key, which can hold repeated keys."`
	Index       string `yaml:"index" doc:"opensearch: the index that the sink keeps (default {name})."`
	Prefix      string `yaml:"prefix" doc:"valkey: what the sink's keys start with (default {name}:)."`

	Brokers    []string `yaml:"brokers" doc:"kafka: the addresses of some brokers, as HOST:PORT."`
	Topic      string   `yaml:"topic" doc:"kafka: the topic that the sink keeps (default {name})."`
	Partitions int      `yaml:"partitions" doc:"kafka: how many partitions a new topic has (default the cluster's)."`
	Registry   string   `yaml:"registry" doc:"kafka: the address of the schema registry, for avro."`
	SASL       string   `yaml:"sasl" doc:"kafka: plain, scram-sha-256 or scram-sha-512."`
	Username   string   `yaml:"username" doc:"kafka: the user for sasl."`
	Password   string   `yaml:"password" doc:"kafka: that user's password."`
	TLS        bool     `yaml:"tls" doc:"kafka: speak TLS with the brokers."`

	CAFile   string `yaml:"ca_file" doc:"kafka, opensearch, valkey: the certificates in PEM that vouch for the servers, in place of the system's; it turns TLS on."`
	CertFile string `yaml:"cert_file" doc:"kafka, opensearch, valkey: the client's certificate in PEM; it turns TLS on."`
	KeyFile  string `yaml:"key_file" doc:"kafka, opensearch, valkey: the private key of cert_file."`

	// matched says that Table is a served table's name, whatever characters it has.
	matched bool
}

// Validate says what is wrong with the settings, without touching the table or the destination.
func (c Config) Validate() error {
	if strings.TrimSpace(c.Name) == "" {
		return invalid("a sink has no name: give it one, under which its position is kept")
	}
	if err := c.check(); err != nil {
		return fmt.Errorf("sink %q: %w", c.Name, err)
	}
	return nil
}

func invalid(format string, args ...any) error {
	return change.Errorf(change.InvalidArgument, format, args...)
}

func (c Config) check() error {
	if c.Table == "" {
		return invalid("table is not set: name the table to read")
	}
	from, err := feed.ParsePosition(c.From, time.Now())
	if err != nil {
		return fmt.Errorf("from: %w", err)
	}
	if strings.TrimSpace(c.Filter) != "" {
		if _, err := filter.Parse(c.Filter); err != nil {
			return err
		}
	}
	switch {
	case !c.sinkType().exists():
		return invalid("%q is not a type of sink: use files, webhook, sql, kafka, opensearch or valkey", c.Type)
	case c.RollSize < 0 || c.RollAfter < 0 || c.BatchSize < 0 || c.Timeout < 0 || c.CheckEvery < 0 || min(int(c.RollRows), c.BatchRows, c.Connections, c.Partitions) < 0:
		return invalid("a size, count or duration is negative: leave it out for its default")
	case c.sinkType().isCopy && !from.IsZero() && from != feed.Current() && from != feed.Earliest():
		return invalid("a copy that starts from %q would lack the rows before it: use current or earliest", c.From)
	case (c.CertFile == "") != (c.KeyFile == ""):
		return invalid("cert_file and key_file go together: set both")
	}
	if c.IsPattern() {
		return cmp.Or(c.checkForeignSettings(), c.checkTemplate(), c.forTable("namespace.table").sinkType().validate())
	} else if len(c.Exclude) > 0 {
		return invalid("exclude is for a pattern, and %q is one table: remove it", c.Table)
	}
	return cmp.Or(c.checkForeignSettings(), c.sinkType().validate())
}

// checkForeignSettings refuses a setting that this type of sink would ignore.
func (c Config) checkForeignSettings() error {
	for field, value := range reflect.ValueOf(c).Fields() {
		start, _, _ := strings.Cut(field.Tag.Get("doc"), ":")
		types := strings.Split(start, ", ")
		isSet := !value.IsZero() && (value.Kind() != reflect.Slice && value.Kind() != reflect.Map || value.Len() > 0)
		if listsTypes := (Config{Type: types[len(types)-1]}).sinkType().exists(); isSet && listsTypes && !slices.Contains(types, c.kind()) {
			return invalid("%s is a setting of %s sinks, and this is a %s sink: remove it", field.Tag.Get("yaml"), strings.Join(types, " and "), c.kind())
		}
	}
	return nil
}

// readerOptions lays the sink's own choices over the table's.
func (c Config) readerOptions(options feed.Options) (feed.Options, error) {
	from, err := feed.ParsePosition(c.From, time.Now())
	if err != nil {
		return options, err
	}
	if len(c.Key) > 0 {
		options.Key = c.Key
	}
	if len(c.Columns) > 0 {
		options.Columns, options.Exclude = c.Columns, nil
	}
	if len(c.Ops) > 0 {
		options.Ops = c.Ops
	}
	if c.sinkType().isCopy {
		// A copy needs every change, with the whole of its old row.
		options.Ops, options.Upsert, options.Net, options.ForCopy = nil, false, !c.EveryCommit, true
		if from != feed.Earliest() {
			from = feed.AtReset() // unlike a backfill, a step even for a table without a commit, whose copy is then made at once
		}
	}
	options.From = from.Or(options.From).Or(feed.Current())
	options.Filter, options.Branch = cmp.Or(c.Filter, options.Filter), cmp.Or(c.Branch, options.Branch)
	options.Follow = true
	return options, nil
}
