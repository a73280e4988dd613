package differ

import (
	"bytes"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

func TestWrongBoundsLoseNoDeleteAndNoMatch(t *testing.T) {
	w := tw.New(t, tw.Options{Columns: keyed, RowGroupRows: 4})
	from := w.Commit(tw.Append(numbered(0, 12, "a")...), tw.UnderstateBounds())
	to := w.Commit(tw.DeleteKeys(nil, row(0, ""), row(7, "")))
	in := openTable(t, w.Dir(), nil)
	require.Equal(t, "-0,a -7,a", mustDiff(t, newEngine(t, Options{}), between(t, in, from, to), plain).String())

	request := between(t, in, 0, from)
	request.Filter = bindFilter(t, request.Schema, "id > 9")
	require.Equal(t, "+10,a +11,a", mustDiff(t, newEngine(t, Options{}), request, plain).String())
}

func TestAFileThatBothKindsOfBoundsRuleOutIsNotDecoded(t *testing.T) {
	w := tw.New(t, tw.Options{Columns: keyed, RowGroupRows: 4})
	to := w.Append(numbered(0, 12, "a")...)
	path := w.LocalPath(w.Files(tw.Data)[0].Path)
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	copy(content[4:], bytes.Repeat([]byte{0xff}, 32))
	require.NoError(t, os.WriteFile(path, content, 0o600))
	request := between(t, openTable(t, w.Dir(), nil), 0, to)
	request.Filter = bindFilter(t, request.Schema, "id > 11 OR id < 0")
	require.Empty(t, mustDiff(t, newEngine(t, Options{}), request, plain).String())
	request.Filter = bindFilter(t, request.Schema, "id > 10")
	_, err = tryDiff(t, newEngine(t, Options{}), request, plain)
	require.Equal(t, change.Damaged, change.ReasonOf(err))
}

func TestADeleteOfAnotherPartitionIsRefused(t *testing.T) {
	for _, version := range []int{2, 3} {
		w := tw.New(t, tw.Options{Columns: keyless, PartitionBy: []string{"name"}, Version: version})
		w.Append(row(1, "a"), row(2, "a"))
		from := w.Append(row(3, "b"))
		data := w.Files(tw.Data)
		to := w.Commit(tw.DeleteAt(data[0], 0), tw.Misplace(data[1]))
		rewritten := w.Commit(tw.Remove(data[0]))
		in := openTable(t, w.Dir(), nil)
		for _, request := range []Request{between(t, in, from, to), between(t, in, 0, to), between(t, in, to, rewritten)} {
			_, err := tryDiff(t, newEngine(t, Options{}), request, plain)
			require.ErrorContains(t, err, data[0].Path)
			require.Equal(t, change.Damaged, change.ReasonOf(err))
		}
	}
}
