package avrofile

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"strings"
	"testing"

	"github.com/hamba/avro/v2/ocf"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
)

const everyType = `{"type":"record","name":"r","namespace":"n","fields":[
	{"name":"id","type":"long","field-id":1},
	{"name":"text","type":["null","string"]},
	{"name":"list","type":{"type":"array","items":"double","element-id":3}},
	{"name":"map","type":{"type":"map","values":"boolean"}},
	{"name":"enum","type":{"type":"enum","name":"e","symbols":["x","y"]}},
	{"name":"again","type":"n.e"}]}`

func codecs() []ocf.CodecName {
	return []ocf.CodecName{ocf.Null, ocf.Deflate, ocf.Snappy, ocf.ZStandard}
}

// written has another library write ten records, in blocks of four.
func written(t testing.TB, codec ocf.CodecName) []byte {
	var out bytes.Buffer
	encoder, err := ocf.NewEncoder(everyType, &out, ocf.WithCodec(codec), ocf.WithBlockLength(4))
	require.NoError(t, err)
	for i := range 10 {
		require.NoError(t, encoder.Encode(map[string]any{
			"id": int64(i) << 40, "text": strings.Repeat("a", i), "list": []float64{1, 2},
			"map": map[string]bool{"k": true}, "enum": "y", "again": "x",
		}))
	}
	require.NoError(t, encoder.Close())
	return out.Bytes()
}

// walk skips every record of a file, and counts them.
func walk(content []byte, limit int) (records int64, err error) {
	header, err := ParseHeader(content)
	if err != nil {
		return 0, err
	}
	schema, err := ParseSchema(header.Schema)
	for rest := content[header.Size:]; len(rest) > 0 && err == nil; {
		var block Block
		if block, rest, err = header.NextBlock(rest); err != nil {
			return 0, err
		}
		var data []byte
		if data, err = Decompress(header.Codec, block.Data, nil, limit); err != nil {
			return 0, err
		}
		d := NewDecoder(data)
		for range min(block.Count, 100) {
			d.Skip(schema)
		}
		if records, err = records+block.Count, d.Err(); d.Len() > 0 {
			err = fmt.Errorf("%d bytes are left", d.Len())
		}
	}
	return records, err
}

func TestEveryCodecWithinItsLimit(t *testing.T) {
	for _, codec := range codecs() {
		content := written(t, codec)
		records, err := walk(content, 1000)
		require.NoError(t, err, codec)
		assert.EqualValues(t, 10, records)
		_, err = walk(content, 20)
		assert.Equal(t, change.Unsupported, change.ReasonOf(err), codec)
		for size := range content {
			records, err := walk(content[:size], 1000)
			require.True(t, err != nil || records%4 == 0, "%s cut at %d", codec, size)
		}
	}
	_, err := Decompress("xz", nil, nil, 1)
	assert.ErrorContains(t, err, `"xz"`)
}

func TestSchemasThatAreRefused(t *testing.T) {
	// Each level names the one before twice, so forty describe a tree of 2^40 types.
	doubling := `{"type":"record","name":"t0","fields":[]}`
	for level := 1; level <= 40; level++ {
		doubling = fmt.Sprintf(`{"type":"record","name":"t%d","fields":[{"type":%s},{"type":"t%d"}]}`, level, doubling, level-1)
	}
	for says, schema := range map[string]string{
		"contains itself": `{"type":"record","name":"r","fields":[{"name":"next","type":["null","r"]}]}`,
		"past the limits": doubling,
		"levels":          strings.Repeat(`{"type":"array","items":`, maxDepth+1) + `"int"` + strings.Repeat("}", maxDepth+1),
		"inside a union":  `[["int"]]`,
		"empty union":     `[]`,
		"without a size":  `{"type":"fixed","name":"f"}`,
		"not JSON":        `{`,
	} {
		_, err := ParseSchema([]byte(schema))
		assert.ErrorContains(t, err, says)
	}
}

func TestAHugeCountCostsNothing(t *testing.T) {
	huge := append(binary.AppendVarint(nil, 1<<60), 0)
	for text, fails := range map[string]bool{`{"type":"array","items":"null"}`: false, `{"type":"array","items":"int"}`: true, `"bytes"`: true} {
		schema, err := ParseSchema([]byte(text))
		require.NoError(t, err)
		d := NewDecoder(huge)
		d.Skip(schema)
		assert.Equal(t, fails, d.Err() != nil, text)
	}
}

func FuzzContainer(f *testing.F) {
	for _, codec := range codecs() {
		f.Add(written(f, codec))
	}
	f.Fuzz(func(_ *testing.T, content []byte) { _, _ = walk(content, 1<<16) })
}

func FuzzSchemaAndValue(f *testing.F) {
	f.Add(everyType, []byte{2, 2, 2, 'a', 0, 0, 2, 0})
	f.Add(`{"type":"fixed","name":"d","size":2,"logicalType":"decimal","precision":"4"}`, []byte{1, 2})
	f.Fuzz(func(t *testing.T, text string, value []byte) {
		if schema, err := ParseSchema([]byte(text)); err == nil {
			d := NewDecoder(value)
			d.Skip(schema)
			require.Equal(t, len(value), d.Offset()+d.Len())
		}
	})
}
