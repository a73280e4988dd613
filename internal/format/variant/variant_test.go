package variant

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
)

// noNames is empty metadata, and twoNames holds "b" and "a".
const noNames, twoNames = "01 00 00", "01 02 00 01 02 62 61"

func unhex(t testing.TB, text string) []byte {
	data, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	require.NoError(t, err)
	return data
}

func canonical(metadata, value []byte) ([]byte, []byte, error) {
	var b Builder
	b.Encoded(metadata, value)
	return b.Finish(nil, nil)
}

var spellings = map[string]string{
	"00": "null", "04": "true", "08": "false", "0c ff": "-1", "10 0001": "256", "18 0100000000002000": "9007199254740993",
	"1c 0000000000000080": "-0.0", "1c 010000000000f87f": `"NaN"`, "38 cdcccc3d": "0.1", "20 03 fbffffff": "-0.005",
	"28 01 00000000000000000100000000000000": "1844674407370955161.6", "2c ffffffff": `"1969-12-31"`,
	"30 0100000000000000": `"1970-01-01T00:00:00.000001Z"`, "4c 0100000000000000": `"1970-01-01T00:00:00.000000001"`,
	"44 40420f0000000000": `"00:00:01.000000"`, "3c 02000000 fffe": `"//4="`, "0d 22 01 ff": `"\"\u0001` + "\ufffd\"",
	"50 00112233445566778899aabbccddeeff": `"00112233-4455-6677-8899-aabbccddeeff"`,
	"03 02 00 01 04 04 02 00 00":          "[true,{}]",
	"02 02 01 00 01 00 02 04 08":          `{"a":false,"b":true}`,
}

func TestJSON(t *testing.T) {
	for value, want := range spellings {
		got, err := AppendJSON(nil, unhex(t, twoNames), unhex(t, value))
		require.NoError(t, err)
		require.Equal(t, want, string(got))
	}
}

func TestOnlyEqualValuesHaveEqualBytes(t *testing.T) {
	classes := [][][2]string{
		{{noNames, "0c 05"}, {twoNames, "18 0500000000000000"}, {noNames, "20 01 32000000"}},
		{{noNames, "20 01 05000000"}, {noNames, "24 02 3200000000000000"}},
		{{noNames, "1c 0000000000001440"}},
		{{noNames, "1c 010000000000f87f"}, {noNames, "1c 000000000000f8ff"}},
		{{noNames, "05 35"}, {noNames, "40 01000000 35"}},
		{{noNames, "3c 01000000 35"}},
		{{twoNames, "02 02 01 00 01 00 02 04 08"}, {"01 02 00 01 02 61 62", "42 02000000 00 01 00 01 02 08 04"}},
		{{twoNames, "02 02 01 00 00 01 02 04 08"}},
	}
	classOf := map[string]int{}
	for class, members := range classes {
		for _, member := range members {
			metadata, value, err := canonical(unhex(t, member[0]), unhex(t, member[1]))
			require.NoError(t, err)
			classOf[fmt.Sprintf("%x %x", metadata, value)] = class
		}
		require.Len(t, classOf, class+1, members)
	}
}

func TestLargeObjects(t *testing.T) {
	var b Builder
	want := map[string]string{}
	b.BeginObject()
	for i := range 300 {
		name := fmt.Sprint("field", i)
		want[name] = strings.Repeat("x", 2*i)
		b.Name([]byte(name))
		b.Primitive(String, []byte(want[name]))
	}
	b.End()
	metadata, value, err := b.Finish(nil, nil)
	require.NoError(t, err)
	text, err := AppendJSON(nil, metadata, value)
	require.NoError(t, err)
	var got map[string]string
	require.NoError(t, json.Unmarshal(text, &got))
	require.Equal(t, want, got)
}

func TestRefusals(t *testing.T) {
	for text, c := range map[string]struct {
		metadata string
		value    []byte
		reason   change.Reason
	}{
		"cut short":           {noNames, unhex(t, "40 ffffff7f 35"), change.Damaged},
		"not in its metadata": {noNames, unhex(t, "02 01 00 00 01 00"), change.Damaged},
		"one name twice":      {twoNames, unhex(t, "02 02 00 00 00 01 02 00 00"), change.Damaged},
		"overlap":             {noNames, unhex(t, "03 02 00 00 02 0c 01"), change.Damaged},
		"version 2":           {"02 00 00", []byte{0}, change.Unsupported},
		"unknown primitive":   {noNames, []byte{0xfc}, change.Unsupported},
		"deeper than":         {noNames, bytes.Repeat([]byte{3, 1, 0, 0}, maxDepth+1), change.Unsupported},
	} {
		_, _, err := canonical(unhex(t, c.metadata), c.value)
		require.ErrorContains(t, err, text)
		require.Equal(t, c.reason, change.ReasonOf(err))
	}
}

func FuzzVariant(f *testing.F) {
	for value := range spellings {
		f.Add(unhex(f, twoNames), unhex(f, value))
	}
	f.Fuzz(func(t *testing.T, metadata, value []byte) {
		if text, err := AppendJSON(nil, metadata, value); err == nil {
			require.True(t, json.Valid(text), "%s", text)
		}
		metadata, value, err := canonical(metadata, value)
		if err != nil {
			return
		}
		metadataAgain, valueAgain, err := canonical(metadata, value)
		require.NoError(t, err)
		require.Equal(t, metadata, metadataAgain)
		require.Equal(t, value, valueAgain)
	})
}
