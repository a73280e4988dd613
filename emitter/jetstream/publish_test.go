package jetstream

import (
	"fmt"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/zeebo/xxh3"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/delivery/journal"
	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/internal/encoding"
	"github.com/feedd/feedd/internal/encoding/jsonl"
	"github.com/feedd/feedd/internal/wire/subject"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

func portOf(t *testing.T, address string) int {
	parsed, err := url.Parse(address)
	require.NoError(t, err)
	port, err := strconv.Atoi(parsed.Port())
	require.NoError(t, err)
	return port
}

func TestEachChangeIsAMessageWithItsHeaders(t *testing.T) {
	w := newWorld(t, nil)
	w.table.Append(flights(0, 2)...)
	second := w.table.Commit(tw.Update(tw.CopyOnWrite, tw.Where("id", 1), row{"note": "late"}), tw.Delete(tw.CopyOnWrite, tw.Where("id", 0)))
	w.publish()
	w.publish()
	messages := w.messages()
	require.Equal(t, "schema insert insert commit delete update commit", subjectsOf(messages))
	line, err := jsonl.Parse(messages[5].Data)
	require.NoError(t, err)
	assert.EqualValues(t, map[string][]string{
		"Content-Type": {"application/json"}, "Feedd-Snapshot": {fmt.Sprint(second)}, "Feedd-Step": {"5"}, "Feedd-Index": {"1"},
		"Feedd-Cursor": {line.Cursor.String()}, "Feedd-Key": {fmt.Sprintf("%016x", xxh3.HashString("1"))},
	}, messages[5].Header)
	w.requireExact()
}

func TestRowsAboveMaxPayloadComeInFragments(t *testing.T) {
	w := newWorld(t, nil)
	w.table.Append(row{"id": 1, "note": strings.Repeat("x", 9<<20)}, row{"id": 2})
	w.publish()
	assert.Equal(t, "10/10", w.messages()[10].Header.Get(subject.HeaderFragment))
	w.requireExact()
}

func TestUpdateThatChangesItsRouteIsADeleteAndAnInsert(t *testing.T) {
	w := newWorld(t, nil)
	w.Config.RouteColumns = []string{"Origin"}
	w.table.Append(row{"id": 1, "origin": "LHR"}, row{"id": 2, "origin": "a.b *"}, row{"id": 3})
	w.table.Commit(tw.Update(tw.CopyOnWrite, tw.Where("id", 1), row{"origin": "FRA"}))
	w.publish()
	w.requireExact()
	w.table.RenameColumn("origin", "departs")
	w.table.Commit(tw.Update(tw.CopyOnWrite, tw.Where("id", 1), row{"note": "late"}))
	w.publish()
	messages := w.messages()
	require.Equal(t, "schema insert.LHR insert.a%2Eb%20%2A insert._ commit delete.LHR insert.FRA commit schema update.FRA commit", subjectsOf(messages))
	for i, delivered := range []int64{0, 1} {
		label, err := subject.ReadLabel(messages[5+i].Header, uint64(6+i))
		require.NoError(t, err)
		line, err := jsonl.Parse(messages[5+i].Data)
		require.NoError(t, err)
		assert.Equal(t, delivered, label.Cursor.Delivered, "only the insert's cursor is past the update")
		assert.Equal(t, label.Cursor, line.Cursor)
	}

	w.table.DropColumn("departs")
	w.table.Commit(tw.Delete(tw.CopyOnWrite, tw.Where("id", 1)))
	w.refuses(change.InvalidArgument, "route_columns")
}

func TestShardsKeepEachKeyOnOneSubject(t *testing.T) {
	w := newWorld(t, nil)
	w.Config.Shards = 4
	w.table.Append(flights(0, 20)...)
	w.table.Commit(tw.Upsert(row{"id": 4, "note": "late"}, row{"id": 5}), tw.DeleteKeys(nil, row{"id": 6}))
	w.publish()
	shards := map[string]bool{}
	for _, msg := range w.messages() {
		if _, shard, routed := strings.Cut(msg.Subject, "."); routed {
			hash, err := strconv.ParseUint(msg.Header.Get(subject.HeaderKey), 16, 64)
			require.NoError(t, err)
			assert.Equal(t, fmt.Sprint(hash%4), shard)
			shards[shard] = true
		}
	}
	assert.Len(t, shards, 4)
	w.requireExact()

	w.table.SetKey()
	w.table.Append(flights(20, 21)...)
	w.refuses(change.InvalidArgument, "shards need a key")
}

func TestBatchesEndAtTheirLimitsAndAtAnotherSubject(t *testing.T) {
	w := newWorld(t, nil)
	w.Config.BatchRows = 4
	w.table.Append(plain(0, 9)...)
	w.table.Commit(tw.Delete(tw.MergeOnRead, tw.Where("id", 1, 2)), tw.Append(plain(9, 11)...))
	w.publish()
	assert.Equal(t, "schema insert insert insert commit delete insert commit", subjectsOf(w.messages()))
	w.Config.BatchBytes = 2000
	w.table.Append(flights(22, 26)...)
	w.publish()
	assert.Equal(t, "insert insert insert commit", subjectsOf(w.messages()[8:]))
	w.requireExact()
}

func TestMoveGoesOnInTheSameStream(t *testing.T) {
	w := newWorld(t, nil)
	w.table.Append(flights(0, 1)...)
	w.publish()
	skipped := w.table.Append(flights(1, 5)...)
	w.table.Append(flights(5, 6)...)
	require.NoError(t, journal.Move(t.Context(), w.Store, w.Key(), feed.AtSnapshot(42)))
	w.refuses(change.LostHistory, "move somewhere else")
	require.NoError(t, journal.Move(t.Context(), w.Store, w.Key(), feed.AtSnapshot(skipped)))
	w.publish()
	assert.Equal(t, "schema insert commit schema insert commit", subjectsOf(w.messages()))

	w.Options.Filter = "id >= 0"
	w.refuses(change.BadCursor, "`feedd checkpoint move db.flights --to current`")
	require.NoError(t, journal.Move(t.Context(), w.Store, w.Key(), feed.Current()))
	w.publish()
	w.requireExact()
}

func TestAMistypedMoveCanBeTakenBack(t *testing.T) {
	w := newWorld(t, nil)
	w.table.Append(flights(0, 1)...)
	w.publish()
	w.table.Append(flights(1, 2)...)
	require.NoError(t, journal.Move(t.Context(), w.Store, w.Key(), feed.AtSnapshot(42)))
	advice := regexp.MustCompile("`feedd checkpoint move db.flights --to (fc1_.*)`").FindStringSubmatch(fmt.Sprint(w.try()))
	require.Len(t, advice, 2)
	back, err := feed.ParsePosition(advice[1], time.Now())
	require.NoError(t, err)
	require.NoError(t, journal.Move(t.Context(), w.Store, w.Key(), back))
	w.publish()
	w.requireExact()
}

func TestStreamFollowsItsSettings(t *testing.T) {
	w := newWorld(t, nil)
	w.publish()
	config := w.stream().CachedInfo().Config
	config.AllowDirect = true
	_, err := w.JS.UpdateStream(t.Context(), config)
	require.NoError(t, err)
	w.Config.MaxBytes = 2 << 20
	w.publish()
	config = w.stream().CachedInfo().Config
	assert.False(t, config.AllowDirect)
	assert.Equal(t, []int64{2 << 20, -1}, []int64{config.MaxBytes, config.MaxMsgs})

	w.Config.Replicas = 3
	w.refuses(change.InvalidArgument, "single NATS server")
}

func TestBadSettingsAreRefused(t *testing.T) {
	for _, config := range []Config{
		{Prefix: "a.>"}, {Format: encoding.CSV}, {BatchRows: -1}, {BatchBytes: 9 << 20}, {Shards: 1 << 20}, {Replicas: 6}, {MaxAge: 1}, {MaxBytes: -1},
	} {
		assert.Equal(t, change.InvalidArgument, change.ReasonOf(config.Validate()), config)
	}
	w := newWorld(t, nil)
	w.Config.RouteColumns = []string{"orign"}
	w.refuses(change.InvalidArgument, `the nearest is "origin"`)
	w.Config.RouteColumns = []string{"stops"}
	w.refuses(change.InvalidArgument, "single values")
}
