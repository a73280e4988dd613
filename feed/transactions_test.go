package feed_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/feed"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

func (f fixture) continuing(options feed.Options) (flags []bool) {
	reader, err := f.Open(f.t.Context(), options)
	require.NoError(f.t, err)
	defer reader.Close()
	for event, err := range reader.Events(f.t.Context()) {
		require.NoError(f.t, err)
		if event.Op == change.OpCommit {
			flags = append(flags, event.Step.Continues)
		}
	}
	return flags
}

func TestAStepSaysThatItsTransactionGoesOn(t *testing.T) {
	whole := []bool{false, true, true, false, false}
	for name, c := range map[string]struct {
		edit func(metadata map[string]any)
		want []bool
	}{
		"as PyIceberg writes it": {func(map[string]any) {}, whole},
		"as Java writes it": {func(m map[string]any) {
			m["snapshot-log"], m["metadata-log"] = slices.Delete(m["snapshot-log"].([]any), 1, 3), nil
		}, whole},
		"not without evidence": {func(m map[string]any) { m["metadata-log"] = nil }, make([]bool, 5)},
	} {
		t.Run(name, func(t *testing.T) {
			w, _ := counting(t, 1)
			w.Transaction(func() {
				w.Commit(tw.Truncate())
				w.Append(tw.Row{"n": 2})
				w.Append(tw.Row{"n": 3})
			})
			w.Append(tw.Row{"n": 4})
			editMetadata(t, w, c.edit)
			require.Equal(t, c.want, watch(t, w.Dir()).continuing(feed.Options{}))
		})
	}
}

func TestARollbackIntoATransactionEndsIt(t *testing.T) {
	w, _ := counting(t, 1)
	var halfway int64
	w.Transaction(func() {
		halfway = w.Commit(tw.Truncate())
		w.Append(tw.Row{"n": 2})
	})
	f := watch(t, w.Dir())
	live := f.follow(feed.Options{})
	live.step()
	says(t, live.step(), `delete {"n":1}`, "end of commit")
	w.SetHead(halfway)
	f.refresh()
	says(t, live.step(), `insert {"n":2}`, "end of commit")
	says(t, live.step(), `delete {"n":2}`, "end of rollback")
}
