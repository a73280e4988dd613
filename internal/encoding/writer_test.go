package encoding_test

import (
	"bytes"
	"encoding/csv"
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/mattn/go-runewidth"
	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/avro/ocf"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/encoding"
	"github.com/feedd/feedd/internal/encoding/arrowipc"
)

const idField = `{"id":1,"name":"id","type":"int"}`

var (
	fileFormats = []encoding.Format{encoding.CSV, encoding.Avro, encoding.Parquet}
	allFormats  = slices.Concat(messageFormats, []encoding.Format{encoding.Table, encoding.CSV, encoding.Parquet})
)

// evolving has two rows of one schema, a schema without rows, and a reset with one row of a third.
func evolving(t *testing.T) []change.Event {
	return slices.Concat(
		stepOf(t, change.StepBackfill, 1, schemaOf(t, idField), `{"op":"insert","after":{"id":1}}`),
		stepOf(t, change.StepCommit, 2, schemaOf(t, idField), `{"op":"update","before":{"id":1},"after":{"id":2}}`),
		stepOf(t, change.StepCommit, 3, schemaOf(t, `{"id":1,"name":"key","type":"int"}`), ``),
		stepOf(t, change.StepReset, 4, schemaOf(t, `{"id":1,"name":"key","type":"long"},{"id":2,"name":"note","type":"string"}`), `{"op":"insert","after":{"key":2}}`))
}

func rowsIn(t *testing.T, format encoding.Format, in *bytes.Reader) (rows int) {
	t.Helper()
	switch format {
	case encoding.CSV:
		records, err := csv.NewReader(in).ReadAll()
		require.NoError(t, err)
		return len(records) - 1
	case encoding.Parquet:
		file, err := parquet.OpenFile(in, in.Size())
		require.NoError(t, err)
		return int(file.NumRows())
	case encoding.Avro:
		reader, err := ocf.NewReader(in)
		for ; err == nil; rows++ {
			err = reader.Decode(new(map[string]any))
		}
		require.ErrorIs(t, err, io.EOF)
		return rows - 1
	}
	reader, err := ipc.NewReader(in)
	require.NoError(t, err)
	for reader.Next() {
		rows += int(reader.RecordBatch().NumRows())
	}
	require.NoError(t, reader.Err())
	return rows
}

func TestTextFormats(t *testing.T) {
	golden(t, "every_type.csv", written(t, encoding.CSV, encoding.Options{}, everyType(t)...))
	golden(t, "evolving.txt", written(t, encoding.Table, encoding.Options{Width: 80}, slices.Concat(evolving(t), everyType(t))...))
	golden(t, "evolving.debezium.jsonl", written(t, encoding.Debezium, encoding.Options{}, evolving(t)...))
}

func TestWritersKeepNothingOfABatch(t *testing.T) {
	for _, format := range allFormats {
		events := everyType(t)
		output := func(afterWrite func([]byte)) []byte {
			var out bytes.Buffer
			writer, err := encoding.NewWriter(format, &out, encoding.Options{})
			require.NoError(t, err)
			for _, e := range slices.Insert(slices.Clone(events), 1, events[1]) {
				var memory []byte
				if e.IsRows() {
					memory = message(t, encoding.Arrow, e)
					e.Batch, _, err = (&arrowipc.Decoder{Adopts: true}).Decode(memory)
					require.NoError(t, err)
				}
				require.NoError(t, writer.Write(e))
				afterWrite(memory)
			}
			require.NoError(t, writer.Close())
			return out.Bytes()
		}
		assert.True(t, bytes.Equal(output(func([]byte) {}), output(func(memory []byte) { clear(memory) })), format)
	}
}

func TestOneFileStopsAtASchemaChangeAndStaysWhole(t *testing.T) {
	for _, format := range fileFormats {
		var out bytes.Buffer
		writer, err := encoding.NewWriter(format, &out, encoding.Options{})
		require.NoError(t, err)
		events := evolving(t)
		for i := 0; i < len(events) && err == nil; i++ {
			err = writer.Write(events[i])
		}
		assert.Equal(t, change.Unsupported, change.ReasonOf(err))
		assert.ErrorContains(t, err, "--output DIR")
		assert.ErrorContains(t, err, "--from "+events[len(events)-1].Step.Start.String())
		assert.Equal(t, 2, rowsIn(t, format, bytes.NewReader(out.Bytes())), format)
	}
}

func TestArrowStartsAStreamForEachSchema(t *testing.T) {
	in := bytes.NewReader(written(t, encoding.Arrow, encoding.Options{}, evolving(t)...))
	assert.Equal(t, 2, rowsIn(t, encoding.Arrow, in))
	assert.Equal(t, 2, rowsIn(t, encoding.Arrow, in), "a truncate and an insert")
	assert.Zero(t, in.Len())
}

func TestAFolderGetsAFileForEachSchemaAndLosesNone(t *testing.T) {
	for _, format := range append(fileFormats, encoding.Arrow) {
		dir := filepath.Join(t.TempDir(), "new")
		for range 2 {
			writer, err := encoding.NewFolderWriter(format, dir, encoding.Options{})
			require.NoError(t, err)
			for _, e := range evolving(t) {
				require.NoError(t, writer.Write(e))
			}
			require.NoError(t, writer.Close())
		}
		entries, err := os.ReadDir(dir)
		require.NoError(t, err)
		require.Len(t, entries, 4)
		assert.Equal(t, "changes-0000000004"+format.Extension(), entries[3].Name())
		for _, entry := range entries {
			data, err := os.ReadFile(filepath.Join(dir, entry.Name()))
			require.NoError(t, err)
			assert.Equal(t, 2, rowsIn(t, format, bytes.NewReader(data)))
		}
	}
}

func TestAFeedWithoutRowsIsAValidFile(t *testing.T) {
	for _, format := range append(fileFormats, encoding.Arrow) {
		for _, schema := range []*change.Schema{nil, everyType(t)[0].Step.Schema} {
			assert.Zero(t, rowsIn(t, format, bytes.NewReader(written(t, format, encoding.Options{Schema: schema}))), format)
		}
	}
}

type fullDisk struct{}

var errFull = errors.New("no space left")

func (fullDisk) Write([]byte) (int, error) { return 0, errFull }

func TestAFailedWriteIsReported(t *testing.T) {
	for _, format := range allFormats {
		writer, err := encoding.NewWriter(format, fullDisk{}, encoding.Options{})
		require.NoError(t, err)
		for _, e := range everyType(t) {
			err = errors.Join(err, writer.Write(e))
		}
		assert.ErrorIs(t, errors.Join(err, writer.Close()), errFull, format)
	}
}

func TestCSVHoldsNoFormulaAndGivesTextBack(t *testing.T) {
	values := []string{"=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r=1", "  =1", "＝1", "'quoted", `a","=1`, "a;=1", "a\n=1", " padded ", "plain", ""}
	records, err := csv.NewReader(bytes.NewReader(written(t, encoding.CSV, encoding.Options{}, texts(t, "=name", values...)...))).ReadAll()
	require.NoError(t, err)
	assert.Equal(t, []string{"op", "snapshot_id", "before.=name", "after.=name"}, records[0])
	for i, value := range values {
		cell := records[i+1][3]
		assert.NotRegexp(t, `^[\t\r]|^\s*[=+\-@＝]`, cell)
		assert.Equal(t, value, strings.TrimPrefix(cell, "'"))
	}
}

func TestTheTerminalObeysNothingInATable(t *testing.T) {
	hostile := "\x1b]0;title\a\x1b[2J\u009b31m\r\n\u202e\b\x00"
	events := texts(t, hostile, hostile)
	events[0].Step.Table, events[0].Step.Operation = hostile, hostile
	events = append(events, texts(t, "renamed"+hostile, "x")...)
	plain := string(written(t, encoding.Table, encoding.Options{}, events...))
	assert.False(t, strings.ContainsFunc(plain, func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }), "%q", plain)
	assert.Contains(t, plain, `\x1b[2J\u009b31m\r\n\u202e`)

	colored := string(written(t, encoding.Table, encoding.Options{Color: true}, events...))
	assert.NotEqual(t, plain, colored)
	assert.Equal(t, plain, regexp.MustCompile("\x1b\\[[0-9;]+m").ReplaceAllString(colored, ""))
}

func TestRowsFitTheTerminal(t *testing.T) {
	events := slices.Concat(everyType(t), texts(t, "wide", strings.Repeat("漢", 200)))
	for width := 20; width < 200; width += 7 {
		for line := range strings.Lines(string(written(t, encoding.Table, encoding.Options{Width: width}, events...))) {
			if regexp.MustCompile(`^  [-+~ ] `).MatchString(line) {
				assert.LessOrEqual(t, (&runewidth.Condition{}).StringWidth(line), width, line)
			}
		}
	}
}

func TestFormatNames(t *testing.T) {
	for name, want := range map[string]encoding.Format{" Parquet ": encoding.Parquet, "JSON": encoding.JSONL, "ndjson": encoding.JSONL} {
		format, err := encoding.ParseFormat(name)
		require.NoError(t, err)
		assert.Equal(t, want, format)
	}
	_, err := encoding.NewWriter("xml", io.Discard, encoding.Options{})
	assert.ErrorContains(t, err, `"xml" is not a format: use table, jsonl`)
}
