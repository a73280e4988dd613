package feed_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/testkit/histories"
)

// byStep names each event by its step, and leaves out those that every part has.
func byStep(items []item) (said []string) {
	for _, one := range items {
		if one.op != change.OpCommit && one.op != change.OpSchema {
			said = append(said, fmt.Sprint(one.cursor.Kind, one.cursor.From, one.cursor.To, one))
		}
	}
	slices.Sort(said)
	return said
}

func TestPartsAddUpStepByStepAndResume(t *testing.T) {
	for seed := range uint64(4) {
		history := histories.Generate(t, seed+1, 12)
		f, other := watch(t, history.Dir()), watch(t, history.Dir())
		for _, from := range []feed.Position{feed.Earliest(), feed.AtReset()} {
			options := feed.Options{From: from, To: feed.AtSnapshot(history.Head())}
			whole := f.read(options)
			for _, count := range []int{1, 3, 16} {
				var all []item
				for index := range count {
					options.Part = feed.Part{Index: index, Count: count}
					items := f.read(options)
					require.True(t, index == 0 || !slices.Contains(texts(items), "truncate"))
					rest, half := options, len(items)/2
					rest.From = feed.AtCursor(items[half].cursor)
					require.Equal(t, items, append(slices.Clone(items[:half+1]), other.read(rest)...))
					all = append(all, items...)
				}
				require.Equal(t, byStep(whole), byStep(all), "seed %d in %d parts", seed+1, count)
			}
		}
	}
}

func TestAPartTakesItsOwnCursorsAndThoseBetweenWholeSteps(t *testing.T) {
	w, commits := counting(t, 3)
	f := watch(t, w.Dir())
	part := func(index int, from feed.Position) feed.Options {
		return feed.Options{View: feed.View{Part: feed.Part{Index: index, Count: 2}}, From: from, To: feed.AtSnapshot(commits[2])}
	}
	whole := f.read(feed.Options{})
	end := slices.IndexFunc(whole, func(one item) bool { return one.op == change.OpCommit })
	between := feed.AtCursor(whole[end].cursor)
	first := f.read(part(0, between))
	require.Equal(t, byStep(whole[end:]), byStep(slices.Concat(first, f.read(part(1, between)))))

	own := feed.AtCursor(first[len(first)-1].cursor)
	f.refuses(part(1, own), change.BadCursor, "part")
	f.refuses(feed.Options{From: own}, change.BadCursor, "part")
	f.refuses(part(0, feed.AtCursor(whole[end-1].cursor)), change.BadCursor, "part")
	f.refuses(part(0, feed.Latest()), change.InvalidArgument, "fixed start")
	f.refuses(part(2, between), change.InvalidArgument, "no part 2/2")
	f.refuses(feed.Options{View: part(0, between).View}, change.InvalidArgument, "fixed end")
}
