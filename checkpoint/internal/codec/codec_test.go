package codec

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
)

func FuzzUnmarshal(f *testing.F) {
	key := checkpoint.Key{Kind: "nats", Table: "db.flights"}
	sound, err := Marshal(checkpoint.Record{Key: key, State: []byte(`{"a":1}`), Cursor: change.Cursor{View: 1}}, "")
	require.NoError(f, err)
	f.Add(sound)
	f.Add([]byte("feedd-checkpoint 7"))
	f.Add([]byte(`{"kind":"nats","table":"db.flights","cursor":"fc1_"}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, stored := range [][]byte{data, append([]byte(firstLine(data)+"\n"), data...)} {
			if record, err := Unmarshal(stored, Name(key), key, "a test", ""); err == nil {
				require.Equal(t, key, record.Key)
			} else {
				require.Contains(t, []change.Reason{change.Damaged, change.Unsupported}, change.ReasonOf(err))
			}
		}
	})
}

func FuzzName(f *testing.F) {
	f.Add("db.Flights", "=2e")
	f.Add("a=", "")
	f.Fuzz(func(t *testing.T, table, name string) {
		KeyOf(table)
		key := checkpoint.Key{Kind: "sink", Table: table, Name: name}
		require.Regexp(t, `^[a-z0-9_=-]{1,76}\.sink\.[a-z0-9_=-]{1,76}$`, Name(key))
		if back, _ := KeyOf(Name(key)); max(len(table), len(name)) <= maxPart/3 {
			require.Equal(t, key, back)
		}
	})
}
