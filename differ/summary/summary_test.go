package summary

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/encoding/jsonl"
	"github.com/feedd/feedd/table"
)

// The buckets are the hashes in the specification's appendix, without their sign, modulo 1,000.
func TestPartitionsAreThoseOfTheSpecification(t *testing.T) {
	decimal := change.Type{Kind: change.Decimal, Precision: 4, Scale: 2}
	for _, c := range []struct {
		of                     change.Type
		transform, value, want string
	}{
		{change.Type{Kind: change.Int}, "bucket[1000]", `34`, "379"},
		{decimal, "bucket[1000]", `"14.20"`, "59"},
		{change.Type{Kind: change.Date}, "bucket[1000]", `"2017-11-16"`, "226"},
		{change.Type{Kind: change.TimestampNano}, "bucket[1000]", `"2017-11-16T22:31:08.000001001"`, "838"},
		{change.Type{Kind: change.String}, "bucket[1000]", `"iceberg"`, "89"},
		{change.Type{Kind: change.Long}, "truncate[10]", `-1`, "-10"},
		{decimal, "truncate[50]", `"10.65"`, "10.50"},
		{change.Type{Kind: change.String}, "truncate[3]", `"größe"`, "grö"},
		{change.Type{Kind: change.Timestamp}, "hour", `"1969-12-31T23:59:59.999999"`, "1969-12-31-23"},
		{change.Type{Kind: change.Date}, "month", `"2017-11-16"`, "2017-11"},
		{change.Type{Kind: change.String}, "identity", `null`, "null"},
	} {
		schema := &change.Schema{Fields: []change.Field{{ID: 1, Name: "v", Type: c.of}}}
		batch, err := jsonl.DecodeRows(schema, []byte(`{"op":"insert","after":{"v":`+c.value+`}}`))
		require.NoError(t, err)
		s := New(schema, table.Spec{Fields: []table.SpecField{{SourceID: 1, Name: "p", Transform: c.transform}, {SourceID: 2, Name: "absent", Transform: "identity"}}})
		require.NoError(t, s.Add(batch))
		require.Equal(t, []Partition{{Name: "p=" + c.want, Inserts: 1}}, s.Partitions(), "%s of %s", c.transform, c.value)
	}
}
