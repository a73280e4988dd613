package config

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/text/units"
)

const sample = `version: 1
poll: 250ms
memory: 1 GiB
withhold: [ssn]
protect: Yes
stream: {max_age: 2d, replicas: 3}
catalogs:
  prod: &prod
    uri: http://localhost:8181
    credential: ${FEEDD_TEST_SECRET}
    s3:
      region: ${FEEDD_TEST_UNSET:-eu-west-1}
      path-style-access: true
  test:
    <<: *prod
    uri: http://localhost:8182
tables:
  - flights=warehouse/db/flights
  - table: sales.*
    catalog: prod
    key: order_id, "line, number"
    withhold: [card]
    On-Lost-History: RESET
    protect: false
    ops: [Insert]
    stream: {replicas: 1}
`

func load(t *testing.T, text string, overrides ...Override) (Config, error) {
	t.Helper()
	t.Setenv("FEEDD_TEST_SECRET", "id:hunter2\nmemory: 1")
	path := filepath.Join(t.TempDir(), "feedd.yaml")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return Load(path, overrides)
}

func TestLoad(t *testing.T) {
	config, err := load(t, sample)
	require.NoError(t, err)
	require.Equal(t, units.Bytes(1<<30), config.Memory, "a variable adds no YAML")
	require.Equal(t, Properties{
		"uri": "http://localhost:8182", "credential": "id:hunter2\nmemory: 1", "s3.region": "eu-west-1", "s3.path-style-access": "true",
	}, config.Catalogs["test"])
	require.Equal(t, Table{Name: "flights", Table: "warehouse/db/flights"}, config.Tables[0])
	require.True(t, config.Tables[0].Over(config.Settings).Protected())

	sales := config.Tables[1].Over(config.Settings)
	require.False(t, sales.Protected())
	require.Equal(t, units.Duration(250*time.Millisecond), sales.Poll)
	require.Equal(t, units.Duration(48*time.Hour), sales.Stream.MaxAge)
	require.Equal(t, 1, sales.Stream.Replicas)
	options, err := sales.Options()
	require.NoError(t, err)
	require.Equal(t, []string{"order_id", "line, number"}, options.DefaultKey)
	require.Equal(t, []string{"ssn", "card"}, options.Withhold)
	require.Equal(t, []change.Op{change.OpInsert}, options.Ops)
	require.True(t, options.ResetOnLostHistory)
}

func TestAFileLoadsHoweverItWasSaved(t *testing.T) {
	clean, err := load(t, sample)
	require.NoError(t, err)
	windows := strings.ReplaceAll(sample, "\n", "\r\n")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	require.NoError(t, err)
	for _, saved := range []string{"\ufeff" + windows, utf16, "---\n" + sample + "---\n", strings.TrimSpace(sample)} {
		config, err := load(t, saved)
		require.NoError(t, err)
		config.file = clean.file
		require.Equal(t, clean, config)
	}
}

func TestOverridesWin(t *testing.T) {
	config, err := load(t, sample+"key: [a]\nproperties: {s3.region: x, s3.endpoint: y}",
		Override{Key: "poll", Values: []string{"5s"}}, Override{Key: "key", Values: []string{"b,c", "d"}},
		Override{Key: "properties", Values: []string{"s3.region=z=1"}}, Override{Key: "nats.url", Values: []string{"nats://localhost:1"}})
	require.NoError(t, err)
	require.Equal(t, units.Duration(5*time.Second), config.Poll)
	require.Equal(t, []string{"b", "c", "d"}, config.Key)
	require.Equal(t, Properties{"s3.region": "z=1", "s3.endpoint": "y"}, config.Storage)

	_, err = load(t, "", Override{Key: "memory", Origin: "--memory", Values: []string{"lots"}})
	require.ErrorContains(t, err, `--memory: "lots" is not a size`)
}

func TestTablesMayBeOneValueWithCommas(t *testing.T) {
	config, err := load(t, `tables: a.b, c=d/e, "f/g,h"`)
	require.NoError(t, err)
	require.Equal(t, []Table{{Table: "a.b"}, {Name: "c", Table: "d/e"}, {Table: "f/g,h"}}, config.Tables)
}

func TestMistakesGetTheirLine(t *testing.T) {
	for text, want := range map[string]string{
		"poll: 1s\ntabels: []":                         `line 2: the file has no key "tabels": the nearest is "tables"`,
		"tables:\n  - table: a\n    brnch: x":          `line 3: tables has no key "brnch": the nearest is "branch"`,
		"nats:\n  ulr: x":                              `line 2: nats has no key "ulr": the nearest is "url"`,
		"poll: 1s\nPoll: 2s":                           `line 2: "Poll" is also set on line 1`,
		"\ncatalog: ${FEEDD_TEST_UNSET}":               "line 2: catalog: the variable FEEDD_TEST_UNSET is not set",
		"on_lost_history: ignore":                      `line 1: on_lost_history: "ignore" is not a choice: use stop or reset`,
		"threads: 1,000":                               `line 1: threads: "1,000" is not a count`,
		"memory: 256":                                  "give it a unit",
		"grpc: 7000":                                   "line 1: grpc must be indented keys",
		"tables:\n  - name: a":                         "line 2: the entry names no table",
		"tables:\n  -\n":                               "tables has an empty item",
		"tables:\n  - {table: a, filter: 'a =='}":      "line 2: ",
		"tables: [a=x, a=y]":                           `two tables are named "a"`,
		"properties:\n  token: *hunter2":               "line 2: a value that starts with * needs quotes",
		"nats: {token:hunter2}":                        `line 1: nats has no key "token:…"`,
		"tables:\n  - *.orders":                        "needs quotes",
		"grpc:\n\taddr: x":                             "indent with spaces",
		"version: 2\nnovelty: 1":                       "upgrade feedd",
		"poll: 1s\n---\npoll: 2s":                      "a second YAML document",
		"catalogs:\n  a: &a\n    <<: *a":               "line ",
		"catalogs:\n  a: ${FEEDD_TEST_SECRET}":         "line 2: catalogs.a must be indented keys",
		"sinks:\n  - {name: s, table: t, type: queue}": "line 2: ",
	} {
		_, err := load(t, text)
		require.ErrorContains(t, err, want, text)
		require.Equal(t, change.InvalidArgument, change.ReasonOf(err), text)
		require.NotContains(t, err.Error(), "hunter2")
	}
}

func TestEverySettingIsDocumentedAndHasOneKey(t *testing.T) {
	var check func(section reflect.Type)
	check = func(section reflect.Type) {
		seen := map[string]bool{}
		for _, field := range fieldsOf(section) {
			require.False(t, seen[normal(keyOf(field))], "%s has %s twice", section, keyOf(field))
			seen[normal(keyOf(field))] = true
			inner := field.Type
			if inner.Kind() == reflect.Slice || inner.Kind() == reflect.Pointer {
				inner = inner.Elem()
			}
			if inner.Kind() == reflect.Struct {
				check(inner)
			} else {
				require.NotEmpty(t, field.Tag.Get("doc"), "%s.%s", section, field.Name)
			}
		}
	}
	check(reflect.TypeFor[Config]())
}

func FuzzDecodeFile(f *testing.F) {
	f.Add([]byte(sample))
	f.Add([]byte("a: &a [*a]\n? [x]\n: y"))
	f.Fuzz(func(t *testing.T, text []byte) {
		var config Config
		if err := decodeFile(text, &config, func(string) (string, bool) { return "x", true }); err != nil {
			require.NotEmpty(t, err.Error())
		}
	})
}
