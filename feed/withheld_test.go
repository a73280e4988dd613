package feed

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/storage"
	"github.com/feedd/feedd/table"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

func TestPartitionValuesAreHiddenHoweverAPathIsSpelled(t *testing.T) {
	for text, want := range map[string]string{
		`file "s3://b/data/ssn=1 2/day=3/f.parquet" is gone`: `file "s3://b/data/ssn=…/day=…/f.parquet" is gone`,
		`open /data/ssn_trunc=a%2Fb/f.parquet: no such file`: `open /data/ssn_trunc=…/f.parquet: no such file`,
		`Get "http://h/o/data%2Fssn%3D12%2Ff.orc": refused`:  `Get "http://h/o/data%2Fssn%3D…%2Ff.orc": refused`,
		`file "/data/ssn=a\"b/f.avro": set x=1`:              `file "/data/ssn=…/f.avro": set x=1`,
	} {
		require.EqualError(t, withoutPartitions{errors.New(text)}, want)
	}
}

// In Nessie an old snapshot's schema comes from an old metadata file, and the current one need not have it.
func TestAFieldIsWithheldInASchemaThatTheMetadataLacks(t *testing.T) {
	w := tw.New(t, tw.Options{Columns: "id long, ssn string"})
	version, err := table.Open(t.Context(), w.Dir(), table.Options{Store: storage.New(storage.Options{AllowLocal: true})})
	require.NoError(t, err)
	bound, err := bind(View{Withhold: []string{"ssn"}}, version, version.Schema())
	require.NoError(t, err)
	id := version.Schema().Fields[0]
	fitted, err := bound.fit(version, &change.Schema{ID: 9, Fields: []change.Field{id, {ID: 7, Name: "ssn", Type: change.Type{Kind: change.String}}}}, nil, change.FieldSet{})
	require.NoError(t, err)
	require.Equal(t, []change.Field{id}, fitted.delivered.Fields)
}
