package feed_test

import (
	"testing"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/feed"
)

func TestANetReaderRepeatsItsPendingStepsCommitByCommit(t *testing.T) {
	w, ids := counting(t, 3)
	pending := []change.Cursor{{Kind: change.StepCommit, To: change.SnapshotRef{ID: ids[2], Valid: true}}}
	w.SetHead(ids[0])
	var steps []item
	for _, one := range watch(t, w.Dir()).read(feed.Options{From: feed.AtSnapshot(ids[0]), Pending: pending, Net: true}) {
		if one.op == change.OpCommit {
			steps = append(steps, one)
		}
	}
	says(t, steps, "end of commit", "end of commit", "end of net")
}

func TestAGapInThePendingStepsIsLostHistory(t *testing.T) {
	w, ids := counting(t, 2)
	watch(t, w.Dir()).refuses(feed.Options{From: feed.AtSnapshot(ids[0]), Pending: []change.Cursor{{}}}, change.LostHistory, "kept on record")
}
