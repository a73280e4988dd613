package jetstream

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/delivery/journal"
	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/internal/encoding"
	"github.com/feedd/feedd/internal/wire/subject"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

func routedWorld(t *testing.T, column string) *world {
	w := worldOf(t, tw.New(t, tw.Options{Columns: "id int key, origin string, dest string, fare float", Version: 3}), nil)
	w.Config.RouteColumns = []string{column}
	w.table.Append(row{"id": 1, "origin": "LHR", "dest": "JFK", "fare": 0.1})
	return w
}

// next publishes, and returns the subjects of the messages that this adds. Neighbouring inserts are sorted.
func (w *world) next() string {
	w.t.Helper()
	had := len(w.messages())
	w.refresh()
	w.publish()
	return inserts.ReplaceAllStringFunc(subjectsOf(w.messages()[had:]), func(run string) string {
		return strings.Join(slices.Sorted(strings.FieldsSeq(run)), " ") + " "
	})
}

var inserts = regexp.MustCompile(`(insert\S* )+`)

func (w *world) refresh() {
	_, err := w.source.Refresh(w.t.Context())
	require.NoError(w.t, err)
}

func (w *world) swapOriginAndDest() {
	w.table.RenameColumn("origin", "was")
	w.table.RenameColumn("dest", "origin")
}

func TestRowsThatWouldChangeRouteUnseenAreReset(t *testing.T) {
	for name, c := range map[string]struct {
		column string
		alter  func(*world)
		want   string
	}{
		"an int becomes a long": {"id", func(w *world) { w.table.WidenColumn("id", "long") }, "schema insert.2 commit"},
		"names are swapped":     {"origin", (*world).swapOriginAndDest, "schema insert._ commit"},
		"routing ends":          {"origin", func(w *world) { w.Config.RouteColumns = nil }, "insert commit"},
		"a float becomes a double": {
			"fare", func(w *world) { w.table.WidenColumn("fare", "double") }, "truncate schema insert.0%2E10000000149011612 insert._ commit",
		},
		"the column is dropped and added": {
			"origin", func(w *world) { w.table.DropColumn("origin"); w.table.AddColumn("origin string") }, "truncate schema insert._ insert._ commit",
		},
		"another column is chosen": {"origin", func(w *world) { w.Config.RouteColumns = []string{"dest"} }, "truncate schema insert.JFK insert._ commit"},
		"names are swapped and the checkpoint is lost": {
			"origin", func(w *world) { w.swapOriginAndDest(); w.loseCheckpoint() }, "truncate schema insert.JFK insert._ commit",
		},
		"the column is renamed and the checkpoint is lost": {
			"origin", func(w *world) { w.table.RenameColumn("origin", "departs"); w.loseCheckpoint() }, "schema insert._ commit",
		},
		"a move declines the reset": {"origin", func(w *world) {
			w.Config.RouteColumns = []string{"dest"}
			require.NoError(w.t, journal.Move(w.t.Context(), w.Store, w.Key(), feed.AtSnapshot(w.table.Head())))
		}, "schema insert._ commit"},
	} {
		t.Run(name, func(t *testing.T) {
			w := routedWorld(t, c.column)
			w.publish()
			c.alter(w)
			w.table.Append(row{"id": 2})
			assert.Equal(t, c.want, w.next())
			w.table.Commit()
			assert.Equal(t, "commit", w.next())
		})
	}
}

func TestRoutingThatReturnsIsAReset(t *testing.T) {
	w := routedWorld(t, "origin")
	w.publish()
	w.Config.RouteColumns = nil
	w.table.Append(row{"id": 2})
	w.publish()
	w.Config.RouteColumns = []string{"origin"}
	assert.Equal(t, "truncate schema insert.LHR insert._ commit", w.next())
}

func TestRoutingThatIsTurnedOnIsAResetAtOnce(t *testing.T) {
	w := newWorld(t, nil)
	w.table.Append(plain(0, 1)...)
	w.publish()
	w.Config.Shards = 1
	assert.Equal(t, "truncate schema insert.0 commit", w.next())
	assert.Empty(t, w.next())
}

func TestPuttingTheRoutingBackWithdrawsAHeldReset(t *testing.T) {
	w := routedWorld(t, "origin")
	w.publish()
	w.table.Append(row{"id": 2})
	held := *w
	held.Config.RouteColumns = []string{"dest"}
	held.Options.Gate = func(_ context.Context, plan feed.Plan) (feed.Decision, error) {
		if plan.Start.Kind == change.StepReset {
			return feed.Proceed, change.Errorf(change.Denied, "held")
		}
		return feed.Proceed, nil
	}
	held.refuses(change.Denied)
	assert.Equal(t, "insert._ commit", w.next())
}

func TestAFieldWithinAShardKeyIsAReset(t *testing.T) {
	w := worldOf(t, tw.New(t, tw.Options{Columns: "k struct<p: int>"}), nil)
	w.Config.Shards, w.Options.Key = 1, []string{"k"}
	w.table.Append(row{"k": row{"p": 1}})
	w.publish()
	w.table.AddColumn("k.q int")
	w.table.Commit()
	assert.Equal(t, "truncate schema insert.0 commit", w.next())
}

func TestAMoveToLatestIsToTheHeadOfItsOwnTime(t *testing.T) {
	w := newWorld(t, nil)
	w.table.Append(plain(0, 1)...)
	w.publish()
	asked := time.Now()
	require.NoError(t, journal.Move(t.Context(), w.Store, w.Key(), feed.Latest()))
	l, err := journal.Load(t.Context(), w.Store, w.Key())
	require.NoError(t, err)
	at, err := time.Parse(time.RFC3339Nano, strings.TrimPrefix(l.Move, "time:"))
	require.NoError(t, err)
	assert.WithinRange(t, at, asked, time.Now())
}

func TestARoutingColumnsDefaultReachesOlderRows(t *testing.T) {
	w := routedWorld(t, "region")
	w.table.AddColumn(`region string default "EU"`)
	w.publish()
	w.table.Append(row{"id": 2, "region": "US"})
	w.table.Commit(tw.Delete(tw.MergeOnRead, tw.Where("id", 1)))
	assert.Equal(t, "truncate schema insert.US commit", w.next())
	w.requireExact()
}

func TestAnUnfinishedStepKeepsItsRoutingWithoutACheckpoint(t *testing.T) {
	w := routedWorld(t, "origin")
	w.table.Append(plain(2, 6000)...)
	w.Options.From = feed.Current()
	w.stopInsideStep()
	w.swapOriginAndDest()
	w.refresh()
	w.loseCheckpoint()
	w.publish()
	messages := w.messages()
	assert.Equal(t, "columns=2:string", messages[len(messages)-1].Header.Get(subject.HeaderRouting))
	w.table.Commit()
	assert.True(t, strings.HasPrefix(w.next(), "truncate schema insert.JFK "))
}

func TestARecreatedTableIsRoutedByItsOwnColumn(t *testing.T) {
	for _, running := range []bool{false, true} {
		w := routedWorld(t, "origin")
		w.Options.ResetOnLostHistory = true
		recreate := func() {
			w.table.Recreate(tw.Options{Columns: "id int, dest string, origin string"})
			w.table.Append(row{"id": 1, "origin": "LHR", "dest": "JFK"})
			w.refresh()
		}
		if !running {
			w.publish()
			recreate()
		}
		ctx, stop := context.WithCancel(t.Context())
		job, pending := w.Job, running
		job.Options.Follow = true
		job.Report = func(status Status) {
			if status.Cursor.Done && status.Cursor.Kind == change.StepReset {
				stop()
			} else if status.Cursor.Done && pending {
				pending = false
				recreate()
			}
		}
		require.ErrorIs(t, Publish(ctx, job), context.Canceled)
		stop()
		assert.Equal(t, "schema insert.LHR commit truncate schema insert.LHR commit", subjectsOf(w.messages()))
	}
}

func TestShardsTakeAKeyThatIsNewerThanTheRows(t *testing.T) {
	w := worldOf(t, tw.New(t, tw.Options{Columns: "id long required, code long required"}), nil)
	w.Config.Shards = 1
	w.table.Append(row{"id": 1, "code": 7})
	w.table.SetKey("id")
	w.publish()
	w.table.Commit(tw.Delete(tw.MergeOnRead, tw.Where("id", 1)), tw.Append(row{"id": 2, "code": 8}))
	assert.Equal(t, "schema delete.0 insert.0 commit", w.next())
	messages := w.messages()
	assert.Equal(t, messages[1].Header.Get(subject.HeaderKey), messages[4].Header.Get(subject.HeaderKey))
	assert.Equal(t, "key=1:long;shards=1", messages[6].Header.Get(subject.HeaderRouting))

	w.table.SetKey("code")
	w.table.Commit()
	assert.Equal(t, "truncate schema insert.0 commit", w.next())
}

func TestANewFormatRepeatsTheSchema(t *testing.T) {
	w := newWorld(t, nil)
	w.table.Append(plain(0, 1)...)
	w.publish()
	w.Config.Format = encoding.Avro
	w.table.Append(plain(1, 2)...)
	w.table.Append(plain(2, 3)...)
	assert.Equal(t, "schema insert commit insert commit", w.next())
	assert.Contains(t, string(w.messages()[3].Data), `"avro_schema"`)
}

func TestARestoredCheckpointDoesNotMoveAgain(t *testing.T) {
	w := newWorld(t, nil)
	first := w.table.Append(plain(0, 1)...)
	w.publish()
	require.NoError(t, journal.Move(t.Context(), w.Store, w.Key(), feed.AtSnapshot(first)))
	backup, _, err := w.Store.Get(t.Context(), w.Key())
	require.NoError(t, err)
	w.table.Append(plain(1, 2)...)
	w.publish()
	w.loseCheckpoint()
	backup.Revision = 0
	_, err = w.Store.Put(t.Context(), backup)
	require.NoError(t, err)
	assert.Empty(t, w.next())
}

func TestAdviceNamesAReplaysOwnCheckpoint(t *testing.T) {
	w := newWorld(t, nil)
	w.Replay, w.Config.Prefix = true, "feedd-replay.audit"
	w.table.Append(plain(0, 1)...)
	w.publish()
	w.Options.Filter = "id > 0"
	w.refuses(change.BadCursor, "--kind replay --name feedd-replay.audit")
}
