package simulation

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/client"
	"github.com/feedd/feedd/integration/guarantees"
	"github.com/feedd/feedd/testkit/histories"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

// world plays one plan. Only the goroutine that plays it may fail it.
type world struct {
	*lab
	plan
	ctx        context.Context
	dir, table string
	patience   time.Duration
	random     *rand.Rand

	model   *histories.History
	catalog *catalog
	// web serves the catalog and the webhook's receiver.
	web    *httptest.Server
	routes *http.ServeMux
	// touched lists the snapshots that readers may have come to, in order. fresh says that no reader can have seen the head before.
	touched []int64
	fresh   bool
	// views lists the views that the settings have had, and firstView is the one under which each snapshot was committed.
	views     []view
	firstView map[int64]int
	// former has the ID under which the model keeps the snapshot that had an ID before.
	former map[int64]int64
	// leak describes the first output that had a withheld value.
	leak atomic.Pointer[string]

	settings settings
	process  atomic.Pointer[process]
	fault    fault
	late     sync.WaitGroup
	client   *client.Client
	readers  []*reader
	parts    *partsReader
	// wasReset says that some reader has been asked to reset.
	wasReset bool
	// withholdsAcks has the named subscriber read on without acknowledging.
	withholdsAcks atomic.Bool

	storyMu sync.Mutex
	story   []string
}

// tableOwner has a model write into the world's folder, and keep its log to itself.
type tableOwner struct {
	testing.TB
	w *world
}

func (o tableOwner) TempDir() string   { return o.w.dir }
func (o tableOwner) Cleanup(func())    {}
func (o tableOwner) Fatal(args ...any) { o.w.fail("the writer", "%s", fmt.Sprint(args...)) }

// play returns nil if every guarantee holds.
func (l *lab) play(p plan, patience time.Duration) (failed *failure) {
	ctx, cancel := context.WithCancel(l.t.Context())
	name := fmt.Sprint("t", l.count("plans"))
	w := &world{
		lab: l, plan: p, ctx: ctx, dir: filepath.Join(l.dir, name), table: "db." + name, patience: patience,
		random: rand.New(rand.NewPCG(p.seed, 1)), settings: settings{window: wideWindow}, routes: http.NewServeMux(), views: []view{{}}, firstView: map[int64]int{},
		former: map[int64]int64{},
	}
	defer func() {
		thrown := recover()
		if failed, _ = thrown.(*failure); thrown != nil && failed == nil {
			panic(thrown)
		}
		cancel()
		w.close()
	}()
	w.open()
	for _, m := range p.moves {
		w.random = rand.New(rand.NewPCG(m.seed, 1))
		w.reap()
		m.play(w, w.random)
	}
	w.finish()
	return nil
}

func (w *world) open() {
	w.note("Nessie: %t, on_lost_history is reset: %t", w.nessie, w.resets)
	// Readers that are ahead of the catalog wait half a minute for it if their commit is that recent.
	now := time.Now().Add(-time.Hour)
	clock := func() time.Time {
		now = now.Add(time.Second)
		return now
	}
	w.model = histories.New(tableOwner{w.t, w}, histories.Options{Seed: w.seed, Keyed: w.keyed(), Linear: true, Secret: true, Rows: 5, Clock: clock})
	w.catalog = newCatalog(w)
	w.web = httptest.NewServer(w.routes)
	w.dial()
	w.openParts()
	for _, d := range w.destinations {
		r := &reader{name: d.name, seen: &guarantees.Recorder{}, causes: map[change.Reason]bool{}}
		d.open(w, r)
		w.readers = append(w.readers, r)
	}
	w.commit(w.model.Act)
}

func (p plan) keyed() bool { return p.seed%2 == 1 }

func (w *world) close() {
	for _, r := range w.readers {
		call(r.close)
	}
	_ = w.client.Close()
	w.stop()
	w.late.Wait()
	w.parts.close()
	w.web.Close()
	for _, r := range w.readers {
		call(r.remove)
	}
	_ = os.RemoveAll(w.dir)
}

func call(optional func()) {
	if optional != nil {
		optional()
	}
}

// note adds a line to the story. Any goroutine may call it.
func (w *world) note(format string, args ...any) {
	w.storyMu.Lock()
	defer w.storyMu.Unlock()
	w.story = append(w.story, fmt.Sprintf(format, args...))
}

func (w *world) fail(reader, format string, args ...any) {
	w.storyMu.Lock()
	defer w.storyMu.Unlock()
	// A snapshot's number says more than its ID.
	numbers := []string{" --data-dir " + w.dataDir(), ""}
	for _, id := range w.touched {
		if text := fmt.Sprint(id); !slices.Contains(numbers, text) {
			numbers = append(numbers, text, fmt.Sprint("S", len(numbers)/2))
		}
	}
	short := strings.NewReplacer(numbers...)
	f := &failure{plan: w.plan, reader: reader, what: short.Replace(fmt.Sprintf(format, args...))}
	for _, line := range w.story {
		f.story = append(f.story, short.Replace(line))
	}
	panic(f)
}

func (w *world) must(err error) {
	if err != nil {
		w.fail("the simulation", "%v", err)
	}
}

func (w *world) commit(act func()) {
	w.publish(act)
	w.headMoved()
}

// headMoved tells the server last, so that the next move still races with its readers.
func (w *world) headMoved() {
	// A former name of a routing column is lost with the schemas that have it.
	for _, r := range w.readers {
		if r.name == "nats" && w.settings.stream != w.routingToday() {
			r.causes[change.InvalidArgument] = true
		}
	}
	w.checkParts()
	w.nudge()
}

// publish gives the catalog, as one version, something of the model's that ends in a new snapshot.
func (w *world) publish(act func()) {
	logged, older := len(w.model.Log()), len(w.model.Snapshots())
	w.model.Reseed(w.random.Uint64())
	w.model.Transaction(act)
	for _, line := range w.model.Log()[logged:] {
		w.note("%s", line)
	}
	for _, id := range w.model.Snapshots()[older:] {
		w.touched, w.firstView[id] = append(w.touched, id), len(w.views)-1
	}
	w.fresh = true
	w.catalog.commit()
}

// rowsAt gives the model's rows under each view that a step to the snapshot may have had, the newest first.
func (w *world) rowsAt(r *reader, snapshot int64, schema *change.Schema) (bags []guarantees.Bag) {
	for _, v := range slices.Backward(w.views[w.firstView[snapshot]:]) {
		rows := slices.DeleteFunc(w.model.RowsIn(snapshot, schema), func(row tw.Row) bool { return !v.keeps(row) || r.keeps != nil && !r.keeps(row) })
		bags = append(bags, guarantees.BagOf(schema, rows))
	}
	if former, reused := w.former[snapshot]; reused {
		bags = append(bags, w.rowsAt(r, former, schema)...)
	}
	return bags
}

// validate takes 0 for the head of a reader that is given up.
func (w *world) validate(r *reader, head int64) {
	if err := r.seen.Check(func(snapshot int64, schema *change.Schema) []guarantees.Bag { return w.rowsAt(r, snapshot, schema) }, head); err != nil {
		w.fail(r.name, "%v", err)
	}
}

// finish ends in a commit that no reader can have seen, and that all must get under the last settings.
func (w *world) finish() {
	w.note("in the end")
	w.fault.arm("", 0, none)
	w.commit(w.model.Act)
	w.settle()
	w.resume(oneOf(w.random, w.readers...))
	for _, r := range w.readers {
		w.validate(r, w.model.Head())
		if got, want := r.seen.Schema.Arrow(), w.visibleTo(r).Arrow(); !got.Equal(want) {
			w.fail(r.name, "it ends with the %s, and the table has the %s", got, want)
		}
	}
	w.checkSecrets()
}

// visibleTo returns the schema that a reader must end with. In Nessie, a later column may be hidden for having had a withheld field's name.
func (w *world) visibleTo(r *reader) *change.Schema {
	byID := w.views[len(w.views)-1].withhold
	hidden := []int{byID, w.model.SecretField}
	for _, field := range w.model.Schema().Fields {
		if _, shown := r.seen.Schema.Column(field.ID); !shown && w.nessie && byID != 0 && field.ID > w.model.SecretField {
			hidden = append(hidden, field.ID)
		}
	}
	return without(w.model.Schema(), hidden)
}

// resume reads the rest of a reader's last step over gRPC, for the validator that compares the two.
func (w *world) resume(r *reader) {
	last, count := r.seen.Last()
	if r.copies || r.keeps != nil || last.Cursor.Delivered < 2 || int64(count) < last.Cursor.Delivered {
		return
	}
	at := count - 2 - w.random.IntN(int(last.Cursor.Delivered-1))
	ctx, cancel := context.WithTimeout(w.ctx, w.patience)
	defer cancel()
	rest, err := guarantees.RestOfStep(w.client.Subscribe(client.Request{Table: w.table, From: r.seen.History.Events[at].Cursor.String()}).Events(ctx))
	if err != nil {
		w.fail(r.name, "its cursor does not resume over gRPC: %v", err)
	}
	r.seen.History.Resumed = map[int][]guarantees.Event{at: rest}
}

// without returns a schema that lacks some top-level columns.
func without(schema *change.Schema, ids []int) *change.Schema {
	return &change.Schema{Fields: slices.DeleteFunc(slices.Clone(schema.Fields), func(field change.Field) bool { return slices.Contains(ids, field.ID) })}
}
