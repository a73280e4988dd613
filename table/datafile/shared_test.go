package datafile

import (
	"iter"
	"reflect"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/stretchr/testify/require"
)

// The scans move at different speeds and end at different times, so each outlives pages that it took from another.
func TestScansThatSharePagesReadTheirOwnRows(t *testing.T) {
	const rows = 900
	schema := everyType(t)
	batch, other := randomBatch(schema, rows, 1), randomBatch(schema, rows, 2)
	want, wantOther := rowsOf(t, batch), rowsOf(t, other)
	for _, name := range []string{"plain", "dictionary", "stream split"} {
		for _, version := range []parquet.DataPageVersion{parquet.DataPageV1, parquet.DataPageV2} {
			layout := slices.Concat(parquetLayouts()[name], options{
				parquet.WithCompression(compress.Codecs.Snappy), parquet.WithDataPageVersion(version),
				parquet.WithDataPageSize(1200), parquet.WithBatchSize(50), parquet.WithMaxRowGroupLength(600),
			})
			same, pages := writeParquet(t, batch, layout...), new(SharedPages)
			scans := []struct {
				file      *fixture
				scan      Scan
				want, got []string
			}{
				{file: same, scan: Scan{To: 500, BatchRows: 70}, want: want[:500]},
				{file: same, scan: Scan{From: 30, BatchRows: 45}, want: want[30:]},
				{file: writeParquet(t, other, layout...), scan: Scan{BatchRows: 60}, want: wantOther},
			}
			onOffer := func() int { return reflect.ValueOf(pages).Elem().Field(0).Len() }
			var steps []func() bool
			for i := range scans {
				s := &scans[i]
				s.scan.Schema, s.scan.Pages = schema, pages
				next, stop := iter.Pull2(s.file.open(t).Read(t.Context(), s.scan))
				defer stop()
				steps = append(steps, func() (ended bool) {
					batch, err, more := next()
					if require.NoError(t, err); more {
						s.got = append(s.got, rowsOf(t, batch)...)
					}
					require.True(t, !more || onOffer() > 0, "an open scan offers no page")
					return !more
				})
			}
			for len(steps) > 0 {
				steps = slices.DeleteFunc(steps, func(step func() bool) bool { return step() })
			}
			for _, s := range scans {
				requireRows(t, s.want, s.got)
			}
			require.Zero(t, onOffer(), "a page is on offer after its buffer was given up")
		}
	}
}
