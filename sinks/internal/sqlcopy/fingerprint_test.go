package sqlcopy

import (
	"encoding/hex"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/encoding/jsonl"
	"github.com/feedd/feedd/sinks/internal/keyed"
)

const fields = `{"id":1,"name":"a","type":"string"},{"id":2,"name":"b","type":"string"},{"id":3,"name":"d","type":"double"},
	{"id":4,"name":"n","type":"int","initial-default":5},{"id":5,"name":"v","type":"variant"},{"id":6,"name":"price","type":"decimal(9,2)"},
	{"id":7,"name":"m","type":{"type":"map","key-id":8,"key":"int","value-id":9,"value":"boolean"}},
	{"id":10,"name":"l","type":{"type":"list","element-id":11,"element":"string"}}`

func printOf(t *testing.T, row string) string {
	t.Helper()
	schema := new(change.Schema)
	require.NoError(t, json.Unmarshal([]byte(`{"fields":[`+fields+`]}`), schema))
	l, err := newLayout("t", schema, keyed.Key{})
	require.NoError(t, err)
	batch, err := jsonl.DecodeRows(schema, []byte(`{"op":"insert","after":`+row+`}`))
	require.NoError(t, err)
	return hex.EncodeToString(l.fingerprint(batch.After, 0).append(nil))
}

// Copies hold these, so a change needs a new stateVersion.
func TestFingerprintsStayAsTheyAre(t *testing.T) {
	assert.Equal(t, "22269e653654fcdce33fe8c2be777d5f", printOf(t, `{"a":"x","d":"NaN","n":1,"v":{"k":[1.5]},"price":"-1.50","m":[{"key":1,"value":true}],"l":["p",null]}`))
}

func TestOnlyTheOrderOfAMapMakesNoDifference(t *testing.T) {
	assert.Equal(t, printOf(t, `{"m":[{"key":1,"value":true},{"key":2,"value":false}]}`), printOf(t, `{"m":[{"key":2,"value":false},{"key":1,"value":true}]}`))
	seen := map[string]string{}
	for _, row := range []string{
		`{}`, `{"n":5}`, `{"n":0}`, `{"a":""}`, `{"a":"x"}`, `{"b":"x"}`, `{"a":"x","b":"y"}`, `{"a":"y","b":"x"}`, `{"d":0.0}`, `{"d":-0.0}`,
		`{"l":[]}`, `{"l":[null]}`, `{"l":["a","b"]}`, `{"l":["b","a"]}`, `{"l":["ab",""]}`, `{"v":1}`, `{"v":"1"}`, `{"m":[]}`,
		`{"m":[{"key":1,"value":true},{"key":2,"value":false}]}`, `{"m":[{"key":1,"value":false},{"key":2,"value":true}]}`,
	} {
		assert.Empty(t, seen[printOf(t, row)], row)
		seen[printOf(t, row)] = row
	}
}
