package main

import (
	"slices"

	"github.com/feedd/feedd/server/config"
)

// setting is a flag that overrides a key of the config file.
type setting struct {
	flag, key, usage string
}

// The groups of settings that commands choose from. One whose usage names no `VALUE` is a switch.
var (
	catalogSettings = []setting{
		{"catalog", "catalog", "the catalog's `URI`, or its name in the config file or .pyiceberg.yaml"},
		{"property", "properties", "a catalog or storage property as `NAME=VALUE`, such as s3.endpoint=http://localhost:9000 (repeatable)"},
		{"relocate", "relocate", "`OLD=NEW` reads files recorded under OLD from NEW (repeatable)"},
	}
	branchSettings = []setting{
		{"branch", "branch", "the `BRANCH` to read (default main)"},
	}
	viewSettings = []setting{
		{"key", "key", "the `COLUMNS` that pair a removed and an added row into an update"},
		{"columns", "columns", "the `COLUMNS` to deliver (default all)"},
		{"exclude-columns", "exclude_columns", "leave these `COLUMNS` out, and with them the updates that touch no other"},
		{"filter", "filter", "deliver only rows for which `EXPR` holds, such as \"origin = 'LHR' AND delay_min > 30\""},
		{"ops", "ops", "deliver only these `OPS` of insert, update and delete"},
		{"upsert", "upsert", "deliver equality deletes as keys alone, and read no old rows"},
		{"trust-compactions", "trust_compactions", "take replace commits to change no row, and read none of their files"},
		{"verify-rewrites", "verify_rewrites", "check compactions, as is the default"},
	}
	followSettings = []setting{
		{"poll", "poll", "the `TIME` between two looks at the catalog (default 1s, and up to 30s while the table is idle)"},
		{"on-lost-history", "on_lost_history", "the `POLICY` when the position has expired: stop, or reset to today's rows (default stop)"},
	}
	guessSettings = []setting{
		{"guess-version", "guess_version", "follow the newest metadata file in the folder of a catalog's table, although its commit may have failed"},
	}
	engineSettings = []setting{
		{"memory", "memory", "the `SIZE` of the memory budget, past which diffs spill to disk (default 256MiB)"},
		{"threads", "threads", "use at most `N` cores for diffs (default all)"},
	}
	logSettings = []setting{
		{"log-level", "log.level", "log from this `LEVEL` up: debug, info, warn or error (default info)"},
		{"log-format", "log.format", "the logs' `FORMAT`: text or json (default text)"},
	}
	listenSettings = []setting{
		{"grpc-addr", "grpc.addr", "serve gRPC at `HOST:PORT` (default " + config.DefaultGRPCAddr + ")"},
		{"http-addr", "http.addr", "serve HTTP at `HOST:PORT` (default " + config.DefaultHTTPAddr + ")"},
		{"nats-addr", "nats.addr", "run the embedded NATS server at `HOST:PORT` (default 127.0.0.1:4222)"},
		{"no-nats", "nats.off", "serve without NATS"},
	}
	securitySettings = []setting{
		{"tls-cert", "tls.cert_file", "serve TLS on every listener, with the certificate chain in `FILE`"},
		{"tls-key", "tls.key_file", "the `FILE` with that certificate's key"},
		{"tls-client-ca", "tls.client_ca_file", "require client certificates from the authorities in `FILE`"},
		{"allow-unauthenticated", "allow_unauthenticated", "listen beyond loopback even without tokens or client certificates"},
	}
	storeSettings = []setting{
		{"data-dir", "data_dir", "keep checkpoints, streams and spill files in `DIR` (default feedd-data)"},
		{"checkpoints", "checkpoints.store", "the checkpoint `STORE`: file, or nats to share tables among replicas (default file)"},
		{"nats-url", "nats.url", "use the NATS server at `URL` instead of the embedded one"},
		{"nats-creds", "nats.credentials_file", "the credentials `FILE` for that server"},
	}
	serveSettings = []setting{
		{"from", "from", "where NATS and sinks start without a checkpoint: any `POSITION` (default current)"},
		{"exclude", "exclude", "leave the tables of these `PATTERNS` out"},
		{"protect", "protect", "tag the snapshots that durable readers need, so that expiry leaves them"},
		{"max-step-rows", "max_step_rows", "hold a step of more than `N` rows until it is released (default no limit)"},
		{"nats-format", "stream.format", "the `FORMAT` of NATS messages: jsonl, debezium, avro, protobuf or arrow (default jsonl)"},
		{"pprof", "http.pprof", "serve Go's profiles under /debug/pprof/"},
	}
)

// serverSettings are all that "feedd serve" takes.
var serverSettings = slices.Concat(catalogSettings, branchSettings, viewSettings, followSettings, guessSettings, engineSettings,
	listenSettings, securitySettings, storeSettings, serveSettings, logSettings)

// only returns some settings of a group, by their flags.
func only(group []setting, flags ...string) []setting {
	return slices.DeleteFunc(slices.Clone(group), func(one setting) bool { return !slices.Contains(flags, one.flag) })
}
