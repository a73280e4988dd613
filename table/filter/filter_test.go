package filter

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
)

// schemaOf makes a schema of names and types, with IDs from 1. A type that starts with "{" is JSON.
func schemaOf(t require.TestingT, namesAndTypes ...string) *change.Schema {
	schema := &change.Schema{}
	for i := 0; i < len(namesAndTypes); i += 2 {
		field := change.Field{ID: i/2 + 1, Name: namesAndTypes[i]}
		typ := namesAndTypes[i+1]
		if typ[0] != '{' {
			typ = `"` + typ + `"`
		}
		require.NoError(t, json.Unmarshal([]byte(typ), &field.Type))
		schema.Fields = append(schema.Fields, field)
	}
	return schema
}

func everyType(t require.TestingT) *change.Schema {
	return schemaOf(t, "ok", "boolean", "n", "int", "big", "long", "f", "float", "d", "double", "price", "decimal(38, 2)",
		"date", "date", "time", "time", "ts", "timestamp", "tz", "timestamptz", "ns", "timestamp_ns", "origin", "string",
		"id", "uuid", "raw", "binary", "Odd Name", "int", "at.x", "int", "later", "unknown",
		"at", `{"type":"struct","fields":[{"id":100,"name":"x","required":false,"type":"int"}]}`,
		"tags", `{"type":"list","element-id":101,"element":"string","element-required":false}`)
}

const threeRows = `[
 {"ok":true, "n":1, "big":"9007199254740993", "f":0.1, "d":"NaN", "price":"999999999999999999999999999999999999.99",
  "date":"2026-03-03", "time":"08:00:30.25", "ts":"2026-03-03T08:00:00", "tz":"2026-03-03T07:00:00Z", "ns":"2026-03-03T08:00:00.000000001",
  "origin":"LHR", "id":"95w+CWd8S72keT80nLeF5w==", "raw":"AP8=", "Odd Name":7, "at.x":2, "at":{"x":1}, "tags":[]},
 {"ok":false, "n":-2, "big":"9007199254740992", "f":1.5, "d":-0.0, "price":"-12.90",
  "date":"1969-12-31", "time":"23:00:00", "ts":"1969-12-31T23:59:59.999999", "tz":"2026-03-03T08:00:00Z", "ns":"2026-03-03T08:00:00",
  "origin":"it's 5%\nü", "id":"AAAAAAAAAAAAAAAAAAAAAA==", "raw":"", "Odd Name":8, "at.x":1, "at":{"x":null}},
 {}]`

func batchOf(t require.TestingT, schema *change.Schema, rows string) arrow.RecordBatch {
	batch, _, err := array.RecordFromJSON(memory.DefaultAllocator, schema.Arrow(), strings.NewReader(rows))
	require.NoError(t, err)
	return batch
}

func compile(schema *change.Schema, text string) (*Filter, error) {
	expr, err := Parse(text)
	if err != nil {
		return nil, err
	}
	return expr.Bind(schema)
}

func mustCompile(t require.TestingT, schema *change.Schema, text string) *Filter {
	f, err := compile(schema, text)
	require.NoError(t, err, text)
	return f
}

// marks shows the rows that match as "x" and the others as ".".
func marks(t require.TestingT, f *Filter, schema *change.Schema, batch arrow.RecordBatch) string {
	matches, err := f.Matches(schema, batch)
	require.NoError(t, err)
	out := ""
	for _, matched := range matches {
		out += map[bool]string{true: "x", false: "."}[matched]
	}
	return out
}

func TestMatches(t *testing.T) {
	schema := everyType(t)
	batch := batchOf(t, schema, threeRows)
	for want, filters := range map[string][]string{
		"x..": {
			"ok", "ok = 'true'", "ok IS TRUE", "n = 1", "n == 1.0", "n > 0.5", "0 < n", "n >= -1.5", "N in (1, 5, null)", "n between 0 and 1e0",
			"big = 9007199254740993", "big > 9007199254740992.5", "f = 0.1", "d = NaN", "d IS NAN", "d > Infinity",
			"price > 999999999999999999999999999999999999.989", "date = '2026-03-03'", "date = DATE '2026/3/3'", "date=2026-03-03",
			"date = '3 March 2026'", "date = 'Mar 3, 2026'", "date > '1969-12-31 00:01'", "time = '8:00:30.25'", "time < '9:00 pm'",
			"ts = TIMESTAMP '2026-03-03 08:00'", "ts = '2026-03-03t08:00:00z'", "tz = '2026-03-03 08:00 +01:00'", "tz = '2026-03-03T02:00-05'",
			"tz = '2026-03-03 07:00:00 UTC'", "ns > '2026-03-03 08:00'", "ns = '2026-03-03 08:00:00.000000001'",
			"origin = 'LHR'", "origin LIKE 'L%'", "origin like '_H_'", "origin ILIKE 'lh%'", "origin NOT LIKE '%5%'", "origin < 'a'",
			"id = 'F79C3E09-677C-4BBD-A479-3F349CB785E7'", "raw = x'00FF'", "raw = 0x00ff", "raw > ''", `"Odd Name" = 7`, "`odd name` = 7",
			"at.x = 1", `"at"."x" = 1`, `"at.x" = 2`, "tags IS NOT NULL", "\ufeff n = 1\r\n", "n = 1 OR n = -2 AND ok",
		},
		".x.": {
			"NOT ok", "n <> 1", "NOT (n = 1)", "n NOT IN (1)", "n NOT BETWEEN 0 AND 5", "n <= -1.5", "1 <> n", "d = 0", "price = -12.9",
			"price = '-12.90'", "ts < '1970-01-01'", `origin LIKE 'it''s 5\%_ü'`, "origin LIKE '%!%%' ESCAPE '!'", "origin NOT LIKE 'L%'",
			"at IS NOT NULL AND at.x IS NULL", "NOT (n = 1 AND NULL)",
		},
		"..x": {"n IS NULL", "at IS NULL"},
		".xx": {"ok IS NOT TRUE", "at.x IS NULL", "d IS NOT NAN", "n IS NULL OR n < 0"},
		"xx.": {"n != 1.5", "n < 1e300", "big > -1e300", "f < 1e300", "ns < '9999-12-31'", "origin LIKE '%'", "n = 1 OR NOT n = 1"},
		"xxx": {"TRUE", "later IS NULL", "n = 1 OR TRUE"},
		"...": {"FALSE", "n = 1.5", "n = NULL", "NOT n = NULL", "n NOT IN (1, NULL)", "price = -12.901", "origin LIKE 'L'", "NOT NULL"},
	} {
		for _, text := range filters {
			f := mustCompile(t, schema, text)
			assert.Equal(t, want, marks(t, f, schema, batch), text)
			assert.Equal(t, want[1:], marks(t, f, schema, batch.NewSlice(1, 3)), "%s on a slice", text)
		}
	}
}

func TestOtherVersionsOfTheSchema(t *testing.T) {
	narrow := schemaOf(t, "a", "int", "b", "date", "c", "float")
	wide := schemaOf(t, "n", "long", "ts", "timestamp", "d", "double", "added", "string")
	old := batchOf(t, narrow, `[{"a":1, "b":"2026-03-03", "c":0.5}, {"a":2, "b":"2026-03-04", "c":0.1}]`)
	for text, want := range map[string]string{
		"n < 5000000000": "xx", "ts > '2026-03-03 08:00'": ".x", "d IN (0.5, 0.1)": "x.", "added IS NULL": "xx", "added <> 'a'": "..",
	} {
		assert.Equal(t, want, marks(t, mustCompile(t, wide, text), narrow, old), text)
	}
	newer := batchOf(t, wide, `[{"ts":"2026-03-03T00:00:00"}, {"ts":"2026-03-03T08:00:00"}]`)
	assert.Equal(t, "x.", marks(t, mustCompile(t, narrow, "b = '2026-03-03'"), wide, newer))

	_, err := mustCompile(t, narrow, "a = 1").Matches(narrow, newer)
	assert.ErrorContains(t, err, "does not have the columns")
}

func TestRefusals(t *testing.T) {
	for text, want := range map[string]string{
		"":                                       "position 1: expected a column, but found the end",
		"n = 1 AND orign = 'x'":                  `position 11: there is no column "orign": the nearest is "origin"`,
		"origin = 'ü' AND":                       "position 17: expected a column",
		`origin = "LHR"`:                         "text takes single quotes",
		"origin = ‘LHR’":                         "typographic quote",
		"origin = 'LHR":                          "position 10: the ' here is never closed",
		"origin = 12":                            "single quotes",
		"'origin' IS NULL":                       "a name takes double quotes",
		"Odd Name = 7":                           "takes double quotes",
		"lower(origin) = 'x'":                    "function",
		"n = 1 && ok":                            "write AND or OR",
		"(n = 1":                                 `expected AND, OR or ")"`,
		"n = 1; DROP TABLE t":                    "position 6",
		"n IN ()":                                "expected a value",
		"n = 'one'":                              `position 5: column "n" has the type int`,
		"n = 1e999999999":                        "a number such as",
		"n LIKE '1'":                             "only strings",
		"n":                                      "has the type int",
		"date = '2026-02-30'":                    "a real date",
		"date = '03/04/2026'":                    "a real date",
		"ts = '2026-03-03 08:00+01:00'":          "no time zone",
		"time = '08:00:00.0000000001'":           "a nanosecond at most",
		"id = 'abc'":                             "f79c3e09",
		"raw = X'0'":                             "write bytes",
		"tags = 'a'":                             "only IS NULL",
		"origin = '\xff'":                        "not UTF-8",
		strings.Repeat("(", 100_000):             "limit of 64",
		strings.Repeat("NOT ", 100) + "ok":       "limit of 64",
		strings.Repeat("ok OR ", 1000) + "ok":    "limit of 1000",
		"n IN (" + strings.Repeat("1,", 140_000): "the limit is 262144",
	} {
		_, err := compile(everyType(t), text)
		assert.ErrorContains(t, err, want, "%.40s", text)
		assert.Equal(t, change.InvalidArgument, change.ReasonOf(err), "%.40s", text)
	}
}

// Cursors hold a digest of this text. A change to it makes every stored cursor of a filtered feed unusable.
func TestCanonicalFormNeverChanges(t *testing.T) {
	schema := everyType(t)
	f := mustCompile(t, schema, "origin LIKE 'L%R' AND (n > 30 OR n IS NULL) AND date <> '1970-01-02' AND d <= 1")
	assert.Equal(t, "all(12:like{'4c2552'} 5:not-greater{1} 7:not-in{'313937302d30312d3032'} any(2:greater{30} 2:null{}))", f.String())
	assert.Equal(t, []int{2, 5, 7, 12}, f.FieldIDs())

	assert.Equal(t, mustCompile(t, schemaOf(t, "a", "int", "b", "date"), "a IN (2, 1) and b < '2026-03-03'").String(),
		mustCompile(t, schemaOf(t, "x", "long", "y", "timestamp"), "NOT (y >= DATE '2026-03-03' OR x NOT IN (1.0, 2, 2))").String())
}

// Readers whose filters have one form share their diffs, whatever the column's type is in the step.
func TestCanonicalFormDoesNotDependOnTypes(t *testing.T) {
	form := func(typ, text string) string { return mustCompile(t, schemaOf(t, "c", typ), text).String() }
	for _, typ := range []string{"int", "double", "decimal(10, 2)", "decimal(12, 4)"} {
		assert.Equal(t, form("float", "c > 0.1"), form(typ, "c > 0.1"), typ)
	}
	assert.NotEqual(t, form("int", "c > 1"), form("int", "c > 1.5"))
	assert.NotEqual(t, form("int", "c = '1'"), form("int", "c = '1.0'"))
	assert.NotEqual(t, form("decimal(10, 2)", "c > 100"), form("decimal(12, 4)", "c > 1"))
}

func TestAFilterForAnotherTypeIsTheOneBoundThere(t *testing.T) {
	all := everyType(t)
	batch := batchOf(t, all, threeRows)
	texts := []string{
		"c > 0.1", "c = 1", "c <= -12.9", "c = '1'", "c >= '2026-03-03'", "c = '2026-03-03 08:00+01:00'", "c < '09:00'", "c LIKE 'L%'",
		"c = 'f79c3e09-677c-4bbd-a479-3f349cb785e7'", "c = X'00FF'", "c IS NULL", "NOT (c = 1 OR c IS NULL)",
	}
	for at, field := range all.Fields[:14] {
		now := &change.Schema{Fields: []change.Field{{ID: 1, Name: "c", Type: field.Type}}}
		rows := array.NewRecordBatch(now.Arrow(), []arrow.Array{batch.Column(at)}, 3)
		for _, was := range slices.Concat(all.Fields[:14], schemaOf(t, "c", "decimal(12, 4)", "c", "fixed[2]").Fields) {
			for _, text := range texts {
				old, err := compile(&change.Schema{Fields: []change.Field{{ID: 1, Name: "c", Type: was.Type}}}, text)
				if err != nil {
					continue
				}
				got, err := old.For(now)
				if want, wantErr := compile(now, text); wantErr != nil {
					assert.Equal(t, change.Unsupported, change.ReasonOf(err), "%s from %s to %s", text, was.Type, field.Type)
				} else if assert.NoError(t, err) {
					assert.Equal(t, marks(t, want, now, rows), marks(t, got, now, rows), "%s from %s to %s", text, was.Type, field.Type)
				}
			}
		}
	}
}

func FuzzFilter(f *testing.F) {
	for _, seed := range []string{
		"origin = 'LHR' AND n > 30", "NOT (price BETWEEN 1.5 AND 2e3) OR id IS NULL", `"at".x IN (1, NULL)`,
		"tz >= '2026-03-03 08:00+01:00' OR time < 08:00", "origin NOT LIKE '%a!_' ESCAPE '!'", "raw = X'00' OR d IS NAN",
	} {
		f.Add(seed)
	}
	schema := everyType(f)
	batch := batchOf(f, schema, threeRows)
	f.Fuzz(func(t *testing.T, text string) {
		filter, err := compile(schema, text)
		if err != nil {
			require.Equal(t, change.InvalidArgument, change.ReasonOf(err))
			return
		}
		if both, err := compile(schema, "("+text+") AND NOT ("+text+")"); err == nil {
			require.Equal(t, "...", marks(t, both, schema, batch), "%s holds together with its negation", filter)
		}
	})
}
