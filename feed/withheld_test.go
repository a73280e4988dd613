package feed_test

import (
	"crypto/sha256"
	"encoding/binary"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/checkpoint/file"
	"github.com/feedd/feedd/feed"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

func newStore(t *testing.T) checkpoint.Store {
	store, err := file.Open(t.TempDir())
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, store.Close()) })
	return store
}

// serve is a new process with a store.
func serve(t *testing.T, w *tw.Writer, store checkpoint.Store) fixture {
	f := watch(t, w.Dir())
	f.Remember(store)
	return f
}

func withholding(entries ...string) feed.Options {
	return feed.Options{From: feed.Current(), View: feed.View{Withhold: entries}}
}

// doubts returns the entries that the refusal offers.
func (f fixture) doubts(options feed.Options) []string {
	f.t.Helper()
	_, err := f.tryRead(options)
	require.ErrorIs(f.t, err, feed.ErrWithholdInDoubt)
	return regexp.MustCompile(`\d+@[-0-9a-f]{36}`).FindAllString(err.Error()[strings.Index(err.Error(), "`"):], -1)
}

func cardTable(t *testing.T, columns string, seed uint64) *tw.Writer {
	w := tw.New(t, tw.Options{Columns: columns, Seed: seed})
	w.Append(tw.Row{"id": 1, "card": "secret"})
	return w
}

func passCardOn(w *tw.Writer, to string) {
	w.RenameColumn("card", to)
	w.AddColumn("card string")
	w.Commit()
	w.KeepLast(1)
}

var onlyID = []string{"schema", `insert {"id":1}`, "end of backfill"}

func TestWithholdOutlivesTheSchemasOrRefuses(t *testing.T) {
	w, store, card := cardTable(t, "id int, card string", 1), newStore(t), withholding("card")
	says(t, serve(t, w, store).read(card), onlyID...)
	passCardOn(w, "old")
	says(t, serve(t, w, store).read(card), onlyID...)
	w.CleanSchemas()
	says(t, serve(t, w, store).read(card), onlyID...)

	serve(t, w, newStore(t)).doubts(card)
	pin := watch(t, w.Dir()).doubts(card)[0]
	says(t, watch(t, w.Dir()).read(withholding("card", pin, "2"+pin[1:])), onlyID...)

	// A field has the name and loses it while nobody looks.
	passCardOn(w, "older")
	passCardOn(w, "oldest")
	w.CleanSchemas()
	serve(t, w, store).doubts(card)
}

func TestANameThatPassedThroughAnotherFieldUnseenIsInDoubt(t *testing.T) {
	w, store, card := cardTable(t, "id int, card string", 1), newStore(t), withholding("card")
	says(t, serve(t, w, store).read(card), onlyID...)
	w.DropColumn("card")
	w.AddColumn("card string")
	w.Append(tw.Row{"id": 2, "card": "secret"})
	w.RenameColumn("card", "pan")
	w.Commit()
	w.KeepLast(1)
	w.CleanSchemas()
	pin := serve(t, w, store).doubts(card)[0]
	require.ElementsMatch(t, append([]string{`insert {"id":2}`}, onlyID...), texts(serve(t, w, store).read(withholding("card", pin, "3"+pin[1:]))))
}

func TestAFieldIDIsOfOneTable(t *testing.T) {
	w, store, second := cardTable(t, "id int, card string", 1), newStore(t), withholding("2")
	says(t, serve(t, w, store).read(second), onlyID...)
	beside := watch(t, w.Dir())
	beside.Consult(store)
	says(t, beside.read(second), onlyID...)
	pinned := withholding(watch(t, w.Dir()).doubts(second)...)
	says(t, watch(t, w.Dir()).read(pinned), onlyID...)
	says(t, serve(t, cardTable(t, "id int, card string", 2), store).read(second), onlyID...)

	other := cardTable(t, "card string, id int", 3)
	beside = watch(t, other.Dir())
	beside.Consult(store)
	beside.doubts(second)
	serve(t, other, store).doubts(pinned)
	says(t, serve(t, other, store).read(withholding(serve(t, other, store).doubts(second)...)), onlyID...)

	released := newStore(t)
	_, err := released.Put(t.Context(), checkpoint.Record{Key: checkpoint.Key{Kind: feed.KindWithheld, Table: "db.t", Name: "earlier"}})
	require.NoError(t, err)
	serve(t, other, released).doubts(second)
	says(t, serve(t, other, released).read(withholding("card")), onlyID...)
}

func TestRespellingWithholdKeepsCursors(t *testing.T) {
	w := cardTable(t, "id int, card string, note string", 1)
	f := serve(t, w, newStore(t))
	items := f.read(withholding("card"))
	today := items[len(items)-1].cursor
	w.Append(tw.Row{"id": 2})
	released := today
	sum := sha256.Sum256([]byte(`key=[] columns=[] withheld=["card"] ops= upsert=false verify=false filter=`))
	released.View = binary.LittleEndian.Uint64(sum[:])
	for _, cursor := range []change.Cursor{today, released} {
		at := func(entries ...string) feed.Options {
			return feed.Options{From: feed.AtCursor(cursor), View: feed.View{Withhold: entries}}
		}
		for _, same := range [][]string{{"card"}, {" CARD"}, {"2"}, {"2", "card"}} {
			got := f.read(at(same...))
			says(t, got, `insert {"id":2,"note":null}`, "end of commit")
			require.Equal(t, cursor.View, got[0].cursor.View)
			require.Equal(t, got, watch(t, w.Dir()).read(at(same...)))
		}
		for _, other := range [][]string{nil, {"note"}, {"card", "note"}} {
			f.refuses(at(other...), change.BadCursor, "withheld columns")
		}
	}
}

func TestNoErrorOfAFeedNamesAWithheldPartition(t *testing.T) {
	w := tw.New(t, tw.Options{Columns: "id int, card string", DataFolder: "card=secret", Properties: map[string]string{mappingProperty: plainMapping}})
	first := w.Append(tw.Row{"id": 1, "card": "secret"})
	require.NoError(t, os.Remove(w.LocalPath(w.Files(tw.Data)[0].Path)))
	w.AddColumn("more int")
	w.Commit()
	options := withholding("card")
	options.From = feed.AtSnapshot(first)
	_, err := watch(t, w.Dir()).Open(t.Context(), options)
	require.ErrorContains(t, err, "card=…/")
	var typed *change.Error
	require.ErrorAs(t, err, &typed)
	require.NotContains(t, typed.Error(), "secret")
}
