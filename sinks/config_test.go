package sinks_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/sinks"
)

func TestSettingsAreChecked(t *testing.T) {
	const hook = "type: webhook, url: 'http://127.0.0.1/hunter2', secret: hunter2-hunter2-hunter2"
	for settings, want := range map[string]string{
		"type: Files, path: out, format: AVRO, roll_size: 1 MB, roll_after: 5m": "",
		"type: sql, url: 'sqlite:copy.db', from: Earliest":                      "",
		hook + ", format: debezium, ops: [insert]":                              "",

		"type: queue": "use files, webhook, sql, kafka, opensearch or valkey",
		"type: kafka": "brokers must list",
		"type: kafka, brokers: [k], topic: 'a b'":                       "cannot name a topic",
		"type: kafka, brokers: [k], format: avro":                       "needs a registry",
		"type: kafka, brokers: [k], password: hunter2":                  "to sign in",
		"type: opensearch, url: 'http://u:hunter2@127.0.0.1', index: A": "cannot name an index",
		"type: valkey, url: 'valkey://u:hunter2@127.0.0.1/x'":           "url names no server",
		"type: valkey, url: 'valkey://127.0.0.1', prefix: feedd":        "overlaps",
		"type: files, path: out, check_every: 1h":                       "check_every is a setting of sql and kafka",
		"type: files, path: out, exclude: [a]":                          "exclude is for a pattern",
		"type: files":                                                   "path is not set",
		"type: files, path: out, format: table":                         "not a format for files",
		"type: files, path: out, roll_rows: -1":                         "negative",
		"type: files, path: out, filter: 'a >'":                         "filter",
		"type: files, url: out":                                         "url is a setting of webhook and sql",
		"type: sql, url: 'mysql://u:hunter2@127.0.0.1/db'":              "url names no database",
		"type: sql, url: 'postgres://u:hunter2@127.0.0.1:x/db'":         "check its port",
		"type: sql, url: 'sqlite:a', from: latest":                      "would lack the rows",
		"type: sql, url: 'sqlite:a', ops: [insert]":                     "ops is a setting of files and webhook sinks",
		"type: sql, url: 'sqlite:a', target_table: feedd_sinks":         "cannot name the copy",
		"type: webhook, url: 'http://127.0.0.1', secret: hunter2":       "at least 16 bytes",
		"type: webhook, url: 'ftp://u:hunter2@127.0.0.1', secret: any":  "url is not an address",
		hook + ", format: avro":                                         "not a format for a webhook",
		hook + `, headers: {Authorization: "hunter2\r\nX: 1"}`:          "HTTP forbids",
		hook + ", headers: {webhook-id: mine}":                          "set by the sink",
	} {
		var config sinks.Config
		require.NoError(t, yaml.Unmarshal([]byte("{name: s, table: db.t, "+settings+"}"), &config))
		err := config.Validate()
		if want == "" {
			assert.NoError(t, err, settings)
		} else if assert.ErrorContains(t, err, want, settings) {
			assert.Equal(t, change.InvalidArgument, change.ReasonOf(err))
			assert.NotContains(t, err.Error(), "hunter2")
		}
	}
}
