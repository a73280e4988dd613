package sinks

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/internal/encoding"
	"github.com/feedd/feedd/internal/text/units"
	"github.com/feedd/feedd/sinks/internal/files"
	"github.com/feedd/feedd/sinks/internal/sqlcopy"
	"github.com/feedd/feedd/sinks/internal/webhook"
	"github.com/feedd/feedd/table/filter"
)

// The types of sink.
const (
	typeFiles   = "files"
	typeSQL     = "sql"
	typeWebhook = "webhook"
)

// Config describes one sink. Zero values mean the defaults.
type Config struct {
	Name  string `yaml:"name" doc:"Names the sink and its checkpoint; no two sinks of a table may share one."`
	Table string `yaml:"table" doc:"The table to read, by the name under which it is served."`
	Type  string `yaml:"type" doc:"files, sql or webhook."`

	From    string      `yaml:"from" doc:"Where a sink without a position starts (default current); a sql sink takes only current or earliest."`
	Branch  string      `yaml:"branch" doc:"The branch to read, in place of the table's."`
	Key     []string    `yaml:"key" doc:"The columns that pair a removed and an added row into an update, in place of the table's."`
	Columns []string    `yaml:"columns" doc:"The columns to deliver, in place of the table's."`
	Filter  string      `yaml:"filter" doc:"A condition that rows must meet, in place of the table's."`
	Ops     []change.Op `yaml:"ops" doc:"files, webhook: the operations to deliver, of insert, update and delete."`

	Format encoding.Format `yaml:"format" doc:"files: parquet (default), avro, jsonl, debezium, csv or arrow; webhook: jsonl (default) or debezium."`

	Path      string            `yaml:"path" doc:"files: the folder that the sink has to itself, local or on an object store."`
	Storage   map[string]string `yaml:"storage" doc:"files: properties of the object store, such as s3.endpoint."`
	RollSize  units.Bytes       `yaml:"roll_size" doc:"files: finish a file once it is this large (default 128MiB)."`
	RollRows  int64             `yaml:"roll_rows" doc:"files: finish a file at this many row changes (default no limit)."`
	RollAfter units.Duration    `yaml:"roll_after" doc:"files: finish a file at the first end of a step once it is this old (default 1m)."`

	URL         string `yaml:"url" doc:"sql: postgres://USER:PASSWORD@HOST/DATABASE or sqlite:PATH; webhook: the address to POST to."`
	TargetTable string `yaml:"target_table" doc:"sql: the table that the sink creates and keeps (default the last part of the table's name)."`

	Secret    string            `yaml:"secret" doc:"webhook: the key that signs each request, as text or as whsec_ and base64."`
	Headers   map[string]string `yaml:"headers" doc:"webhook: more request headers, such as Authorization."`
	BatchRows int               `yaml:"batch_rows" doc:"webhook: the most row changes in a request (default 1000)."`
	BatchSize units.Bytes       `yaml:"batch_size" doc:"webhook: the most bytes of row changes in a request, unless one is larger (default 512KiB)."`
	Timeout   units.Duration    `yaml:"timeout" doc:"webhook: how long to wait for an answer before trying again (default 30s)."`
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

func (c Config) kind() string { return strings.ToLower(strings.TrimSpace(c.Type)) }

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
	if c.RollSize < 0 || c.RollRows < 0 || c.RollAfter < 0 || c.BatchRows < 0 || c.BatchSize < 0 || c.Timeout < 0 {
		return invalid("a size, count or duration is negative: leave it out for its default")
	}
	switch c.kind() {
	case typeFiles:
		err = c.files().Validate()
	case typeWebhook:
		err = c.webhook().Validate()
	case typeSQL:
		if !from.IsZero() && from != feed.Current() && from != feed.Earliest() {
			return invalid("a copy that starts from %q would lack the rows before it: use current or earliest", c.From)
		}
		err = c.sql().Validate()
	default:
		return invalid("%q is not a type of sink: use files, sql or webhook", c.Type)
	}
	return cmp.Or(c.checkStrays(), err)
}

// checkStrays refuses a setting that this type of sink would ignore.
func (c Config) checkStrays() error {
	for _, setting := range []struct {
		name  string
		set   bool
		types []string
	}{
		{"ops", len(c.Ops) > 0, []string{typeFiles, typeWebhook}},
		{"format", c.Format != "", []string{typeFiles, typeWebhook}},
		{"path", c.Path != "", []string{typeFiles}},
		{"storage", len(c.Storage) > 0, []string{typeFiles}},
		{"roll_size", c.RollSize != 0, []string{typeFiles}},
		{"roll_rows", c.RollRows != 0, []string{typeFiles}},
		{"roll_after", c.RollAfter != 0, []string{typeFiles}},
		{"url", c.URL != "", []string{typeSQL, typeWebhook}},
		{"target_table", c.TargetTable != "", []string{typeSQL}},
		{"secret", c.Secret != "", []string{typeWebhook}},
		{"headers", len(c.Headers) > 0, []string{typeWebhook}},
		{"batch_rows", c.BatchRows != 0, []string{typeWebhook}},
		{"batch_size", c.BatchSize != 0, []string{typeWebhook}},
		{"timeout", c.Timeout != 0, []string{typeWebhook}},
	} {
		if setting.set && !slices.Contains(setting.types, c.kind()) {
			return invalid("%s is a setting of %s sinks, and this is a %s sink: remove it", setting.name, strings.Join(setting.types, " and "), c.kind())
		}
	}
	return nil
}

// reading lays the sink's own choices over the table's.
func (c Config) reading(options feed.Options) (feed.Options, error) {
	from, err := feed.ParsePosition(c.From, time.Now())
	if err != nil {
		return options, err
	}
	if len(c.Key) > 0 {
		options.Key = c.Key
	}
	if len(c.Columns) > 0 {
		options.Columns = c.Columns
	}
	if len(c.Ops) > 0 {
		options.Ops = c.Ops
	}
	if c.kind() == typeSQL {
		// A copy needs every row, and finds the one to delete by all its values.
		options.Ops, options.Upsert = nil, false
		if from != feed.Earliest() {
			from = feed.AtReset() // unlike a backfill, a step even for a table without a commit, whose copy is then made at once
		}
	}
	options.From = from.Or(options.From).Or(feed.Current())
	options.Filter, options.Branch = cmp.Or(c.Filter, options.Filter), cmp.Or(c.Branch, options.Branch)
	options.Follow = true
	return options, nil
}

func (c Config) files() files.Options {
	return files.Options{
		Path: c.Path, Format: cmp.Or(c.Format, encoding.Parquet),
		RollBytes: cmp.Or(int64(c.RollSize), 128<<20), RollRows: c.RollRows, RollAfter: c.RollAfter.Or(time.Minute),
	}
}

func (c Config) sql() sqlcopy.Options {
	return sqlcopy.Options{URL: strings.TrimSpace(c.URL), Target: cmp.Or(c.TargetTable, c.Table[strings.LastIndexByte(c.Table, '.')+1:])}
}

func (c Config) webhook() webhook.Options {
	return webhook.Options{
		URL: strings.TrimSpace(c.URL), Secret: strings.TrimSpace(c.Secret), Headers: c.Headers, Format: cmp.Or(c.Format, encoding.JSONL),
		BatchRows: cmp.Or(c.BatchRows, 1000), BatchBytes: cmp.Or(int(c.BatchSize), 512<<10), Timeout: c.Timeout.Or(30 * time.Second),
	}
}
