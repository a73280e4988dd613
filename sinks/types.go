package sinks

import (
	"cmp"
	"crypto/tls"
	"net/url"
	"strings"
	"time"

	"github.com/feedd/feedd/internal/access/certs"
	"github.com/feedd/feedd/internal/encoding"
	"github.com/feedd/feedd/internal/storage"
	"github.com/feedd/feedd/sinks/internal/files"
	"github.com/feedd/feedd/sinks/internal/kafka"
	"github.com/feedd/feedd/sinks/internal/kv"
	"github.com/feedd/feedd/sinks/internal/opensearch"
	"github.com/feedd/feedd/sinks/internal/sqlcopy"
	"github.com/feedd/feedd/sinks/internal/valkey"
	"github.com/feedd/feedd/sinks/internal/webhook"
)

// sinkType is all that this package knows of one type of sink.
type sinkType struct {
	// isCopy says that it keeps the table's rows, and not its changes. Its destination is then a [copier].
	isCopy bool
	// setting says where in the destination a table goes. template is its value, and escape makes a table's name fit to stand there.
	setting, template string
	escape            func(string) string
	// namesTables says that what it delivers names its table, so that several may go to one place.
	namesTables bool
	validate    func() error
	// connect makes no request. The certificates are nil unless the settings ask for TLS.
	connect func(j *Job, secure *tls.Config) destination
}

func (t sinkType) exists() bool { return t.connect != nil }

func (c Config) kind() string { return strings.ToLower(strings.TrimSpace(c.Type)) }

// sinkType is zero if the settings name no type.
func (c Config) sinkType() sinkType {
	switch c.kind() {
	case "files":
		return sinkType{
			setting: "path", template: c.Path, escape: escapePath,
			validate: func() error { return c.files().Validate() },
			connect: func(j *Job, _ *tls.Config) destination {
				return files.Folder{Options: c.files(), Store: storage.New(storage.Options{Properties: c.Storage, AllowLocal: true}), Dir: j.Dir}
			},
		}
	case "webhook":
		return sinkType{
			setting: "url", template: c.url(), namesTables: true,
			escape:   func(part string) string { return strings.ReplaceAll(url.QueryEscape(part), "+", "%20") },
			validate: func() error { return c.webhook().Validate() },
			connect:  func(*Job, *tls.Config) destination { return c.webhook() },
		}
	case "sql":
		return sinkType{
			isCopy: true, setting: "target_table", template: cmp.Or(c.TargetTable, "{table}"),
			escape:   func(part string) string { return part },
			validate: func() error { return c.sql().Validate() },
			connect: func(j *Job, _ *tls.Config) destination {
				return sqlcopy.Copy{Options: c.sql(), Pool: borrow(j, func(size int) *sqlcopy.Pool { return sqlcopy.NewPool(c.url(), size) })}
			},
		}
	case "kafka":
		return sinkType{
			isCopy: true, setting: "topic", template: cmp.Or(c.Topic, "{name}"), escape: escaping(kafka.FitsTopic),
			validate: func() error { return c.kafka(nil).Validate() },
			connect: func(j *Job, secure *tls.Config) destination {
				return kv.Copy{Dir: j.Dir, Connect: c.kafka(secure).Store}
			},
		}
	case "opensearch":
		return sinkType{
			isCopy: true, setting: "index", template: cmp.Or(c.Index, "{name}"),
			escape:   func(part string) string { return escaping(noneOf(opensearch.Forbidden))(strings.ToLower(part)) },
			validate: func() error { return opensearch.Validate(c.url(), c.target(), c.Headers, c.CAFile+c.CertFile != "") },
			connect: func(j *Job, secure *tls.Config) destination {
				pool := borrow(j, func(size int) *opensearch.Pool { return opensearch.NewPool(c.url(), c.Headers, size, secure) })
				return kv.Copy{Dir: j.Dir, Connect: func() (kv.Store, error) { return pool.Store(c.target()), nil }}
			},
		}
	case "valkey":
		return sinkType{
			isCopy: true, setting: "prefix", template: cmp.Or(c.Prefix, "{name}:"), escape: escaping(noneOf(":")),
			validate: func() error { return valkey.Validate(c.url(), c.target()) },
			connect: func(j *Job, secure *tls.Config) destination {
				pool := borrow(j, func(size int) *valkey.Pool { return valkey.NewPool(c.url(), size, secure) })
				return kv.Copy{Dir: j.Dir, Connect: func() (kv.Store, error) { return pool.Store(c.target()) }}
			},
		}
	default:
		return sinkType{}
	}
}

func (c Config) files() files.Options {
	return files.Options{
		Path: c.target(), Format: c.format(encoding.Parquet),
		RollBytes: cmp.Or(int64(c.RollSize), 128<<20), RollRows: c.RollRows, RollAfter: c.RollAfter.Or(time.Minute),
	}
}

// format leaves a name that is no format's as it is, for the sink's own error.
func (c Config) format(fallback encoding.Format) encoding.Format {
	if format, err := encoding.ParseFormat(string(cmp.Or(c.Format, fallback))); err == nil {
		return format
	}
	return c.Format
}

func (c Config) url() string { return strings.TrimSpace(c.URL) }

func (c Config) sql() sqlcopy.Options {
	return sqlcopy.Options{URL: c.url(), Target: c.target(), Keyless: c.PrimaryKey != nil && !*c.PrimaryKey}
}

func (c Config) kafka(secure *tls.Config) kafka.Options {
	return kafka.Options{
		Brokers: c.Brokers, Topic: c.target(), Partitions: c.Partitions, Format: c.format(encoding.JSONL), Registry: strings.TrimSpace(c.Registry),
		SASL: c.SASL, Username: c.Username, Password: c.Password, TLS: secure,
	}
}

func (c Config) webhook() webhook.Options {
	return webhook.Options{
		URL: c.target(), Secret: strings.TrimSpace(c.Secret), Headers: c.Headers, Format: c.format(encoding.JSONL),
		BatchRows: cmp.Or(c.BatchRows, 1000), BatchBytes: cmp.Or(int(c.BatchSize), 512<<10), Timeout: c.Timeout.Or(30 * time.Second),
	}
}

// secure returns nil unless the settings ask for TLS.
func (c Config) secure() (*tls.Config, error) {
	if !c.TLS && c.CAFile == "" && c.CertFile == "" {
		return nil, nil
	}
	return certs.Client(c.CAFile, c.CertFile, c.KeyFile)
}
