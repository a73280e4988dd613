package feed

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestPartitionValuesAreHiddenHoweverAPathIsSpelled(t *testing.T) {
	for text, want := range map[string]string{
		`file "s3://b/data/ssn=1 2/day=3/f.parquet" is gone`: `file "s3://b/data/ssn=…/day=…/f.parquet" is gone`,
		`open /data/ssn_trunc=a%2Fb/f.parquet: no such file`: `open /data/ssn_trunc=…/f.parquet: no such file`,
		`Get "http://h/o/data%2Fssn%3D12%2Ff.orc": refused`:  `Get "http://h/o/data%2Fssn%3D…%2Ff.orc": refused`,
		`file "/data/ssn=a\"b/f.avro": set x=1`:              `file "/data/ssn=…/f.avro": set x=1`,
		`open /data/ssn=a"b/f.avro: gone`:                    `open /data/ssn=…/f.avro: gone`,
	} {
		require.EqualError(t, withoutPartitions{errors.New(text)}, want)
	}
}
