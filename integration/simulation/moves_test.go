package simulation

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
)

// move is one thing that can happen. It must make sense in any world, since shrinking takes out those before it.
type move struct {
	name   string
	weight int
	play   func(*world, *rand.Rand)
}

// moves has first the one that every plan may make.
var moves = []move{
	{"commit", 5, func(w *world, _ *rand.Rand) { w.commit(w.model.Act) }},
	{"evolve", 2, func(w *world, _ *rand.Rand) { w.commit(func() { w.model.Evolve(); w.model.Act() }) }},
	{"replace", 1, func(w *world, _ *rand.Rand) { w.commit(w.model.ReplaceTable) }},
	{"compact wrongly", 2, func(w *world, _ *rand.Rand) { w.commit(w.model.CompactWrongly) }},
	{"overwrite in two", 2, func(w *world, _ *rand.Rand) { w.commit(w.model.OverwriteInTwo) }},
	{"reuse an ID", 2, reuseID},
	{"clean schemas", 2, cleanSchemas},
	{"roll back", 5, rollBack},
	{"expire", 3, expire},

	{"settle", 5, func(w *world, _ *rand.Rand) { w.settle() }},
	{"restart", 1, func(w *world, _ *rand.Rand) { w.stop(); w.start() }},
	{"fault", 8, injectFault},
	{"delay an edit", 3, delayEdit},
	{"lose checkpoint", 1, loseCheckpoint},
	{"reset", 1, reset},
	{"hang up", 2, hangUp},
	{"undo within a step", 3, undoWithinStep},
	{"stall", 3, stall},
	{"acknowledge", 3, func(w *world, _ *rand.Rand) {
		idle := !w.withholdsAcks.Load()
		w.note("the named subscriber stops acknowledging: %t", idle)
		w.withholdsAcks.Store(idle)
		w.commit(w.model.Act)
		w.settle()
	}},

	{"filter", 1, func(w *world, random *rand.Rand) { changeView(w, func(v *view) { v.below = oneOf(random, 0, 8, 14) }) }},
	{"withhold", 1, func(w *world, random *rand.Rand) {
		changeView(w, func(v *view) { v.withhold = oneOf(random, 0, 4, 5) })
	}},
	{"route", 2, route},
	{"limit steps", 2, func(w *world, random *rand.Rand) {
		w.settings.maxStepRows = oneOf(random, 0, 2, 4)
		w.note("max_step_rows: %d", w.settings.maxStepRows)
		w.apply()
	}},
	{"pause", 1, func(w *world, _ *rand.Rand) { w.start(); w.brake("pause") }},
	{"protect", 2, protect},
}

func route(w *world, random *rand.Rand) {
	w.settings.routing = oneOf(random, "", "route_columns: [PART]", "route_columns: [NUMBER]", "batch_rows: 3")
	if w.keyed() && random.IntN(2) == 0 {
		w.settings.routing = oneOf(random, "shards: 2", "shards: 3, route_columns: [PART]")
	}
	w.spellRouting()
}

// spellRouting applies the routing with today's names of its columns.
func (w *world) spellRouting() {
	w.settings.stream = w.routingToday()
	w.note("stream: {%s}", w.settings.stream)
	w.apply()
}

func (w *world) routingToday() string {
	part, number := w.model.RoutingColumns()
	return strings.NewReplacer("PART", part, "NUMBER", number).Replace(w.settings.routing)
}

// rollBack moves the head to a recent snapshot: back, forward again, or across to another line.
func rollBack(w *world, random *rand.Rand) {
	heads := w.catalog.heads()
	if len(heads) == 0 {
		return
	}
	w.catalog.setHead(oneOf(random, heads[max(0, len(heads)-3):]...))
	w.note("the head moves to %d", w.model.Head())
	w.count("rollbacks")
	// The way there may lead through any snapshot.
	w.touched, w.fresh = append(w.touched, w.model.Snapshots()...), false
	w.headMoved()
}

// reuseID makes a commit, and then another with its ID in its place. That gives every reader cause to stop. Nessie knows snapshots by its own commits.
func reuseID(w *world, random *rand.Rand) {
	if w.nessie {
		return
	}
	parent := w.model.Head()
	w.commit(w.model.AppendRows)
	if random.IntN(3) > 0 {
		w.settle()
	}
	id, former := w.model.Head(), -w.model.Head()
	w.catalog.reuseHead(parent, former)
	w.note("%d is rolled back, and its ID given to another", id)
	w.count("reused IDs")
	w.former[id], w.firstView[former], w.touched = former, w.firstView[id], append(w.touched, former, id)
	for _, r := range w.readers {
		r.causes[change.LostHistory] = r.causes[change.LostHistory] || !w.resets
	}
	w.commit(w.model.Act)
}

// cleanSchemas renames the secret column and removes the schemas in which it had its name, once the server has seen those.
func cleanSchemas(w *world, random *rand.Rand) {
	w.settle()
	seen := w.model.Schema().ID
	w.commit(func() { w.model.RenameSecret(); w.model.Act() })
	// Only the newest schema stays. One between that the server never saw would rightly leave it in doubt.
	if random.IntN(2) == 0 || w.model.Schema().ID > seen+1 {
		w.settle()
	}
	w.expire(w.model.Snapshots())
	w.note("unused schemas are removed")
	w.count("schema clean-ups")
	w.commit(func() { w.model.CleanSchemas(); w.model.Act() })
}

// expire removes the oldest snapshots or, except in Nessie, any. That gives cause to stop to a reader that may need one.
func expire(w *world, random *rand.Rand) {
	ids := w.model.Snapshots()
	if !w.nessie && random.IntN(3) == 0 {
		random.Shuffle(len(ids), func(i, j int) { ids[i], ids[j] = ids[j], ids[i] })
	}
	w.expire(ids[:1+random.IntN(len(ids))])
}

func (w *world) expire(ids []int64) {
	ids = w.catalog.expire(ids)
	w.note("expiry of %d", ids)
	for _, r := range w.readers {
		if !w.resets && !r.protected && len(ids) > 0 && w.mayNeedExpired(r) {
			r.causes[change.LostHistory] = true
		}
	}
	// Until its next commit, a Nessie branch that went back and lost what it left looks like a catalog that lags, and readers wait.
	if w.nessie && !w.fresh {
		w.commit(w.model.Act)
	}
	w.nudge()
}

// injectFault gives the server work to fail in. A server that crashes stays down until a move needs it, and a fault that has not struck stays armed.
func injectFault(w *world, random *rand.Rand) {
	sites := []site{checkpointWrite, checkpointWrite, natsPublish, natsPublish, webhookRequest}
	if w.settings.protect {
		sites = append(sites, tagCommit)
	}
	if w.keyed() {
		sites = append(sites, storeWrite, storeWrite)
	}
	at, what := oneOf(random, sites...), oneOf(random, crashBefore, crashAfter, crashAfter, lostAnswer)
	nth := 1 + random.IntN(map[site]int{checkpointWrite: 12, natsPublish: 4, webhookRequest: 2, tagCommit: 2, storeWrite: 3}[at])
	w.note("armed: %s %s %d", what, at, nth)
	w.fault.arm(at, nth, what)
	w.commit(w.model.Act)
	w.settleUnless(func() bool { return !w.fault.armed() })
	if !w.fault.armed() {
		w.note("the fault has struck")
		w.count(fmt.Sprint(what, " ", at))
	}
}

// delayEdit has the server create, delete, change or purge a stream, and one such request arrive after it has been given up.
func delayEdit(w *world, random *rand.Rand) {
	what, nth := oneOf(random, crashAndLate, lostAndLate), 1+random.IntN(3)
	w.note("armed: %s %s %d", what, streamEdit, nth)
	w.fault.arm(streamEdit, nth, what)
	for range 2 {
		if random.IntN(3) == 0 {
			stall(w, random)
		} else {
			w.start()
			w.run("checkpoint", "reset", w.table, "--data-dir", w.dataDir(), "--kind", "nats")
		}
		w.commit(w.model.Act)
		w.settleUnless(func() bool { return !w.fault.armed() })
	}
}

// loseCheckpoint deletes that of a reader whose destination says where it is. It gives no cause to stop.
func loseCheckpoint(w *world, random *rand.Rand) {
	w.commit(w.model.Act)
	w.settle()
	key := oneOf(random, checkpoint.Key{Kind: "nats"}, checkpoint.Key{Kind: "sink", Name: "sql"})
	w.deleteCheckpoint(key.Kind, key.Name)
	w.note("the checkpoint of %s %s is lost", key.Kind, key.Name)
	w.commit(w.model.Act)
	w.settle()
}

// reset starts a reader over for no reason, whatever it is doing.
func reset(w *world, random *rand.Rand) {
	reader := oneOf(random, "--kind nats", "--kind sink --name files", "--kind sink --name sql", "--kind sink --name webhook")
	w.start()
	w.commit(w.model.Act)
	w.run(append([]string{"checkpoint", "reset", w.table, "--data-dir", w.dataDir()}, strings.Fields(reader)...)...)
}

// hangUp has the gRPC subscribers leave, now or within a step to come, and come back as new readers.
func hangUp(w *world, random *rand.Rand) {
	after := random.IntN(4)
	w.note("subscribers hang up after %d events", after)
	for _, r := range w.readers {
		if r.hangUp != nil {
			r.hangUp(after)
		}
	}
}

// undoWithinStep rolls the table back while readers have part of a commit, which the other moves seldom come to by chance.
func undoWithinStep(w *world, random *rand.Rand) {
	w.settle()
	for _, r := range w.readers {
		if r.hangUp != nil {
			r.hangUp(1 + random.IntN(2))
		}
	}
	if at := oneOf(random, "", "", natsPublish, webhookRequest); at != "" {
		w.note("armed: %s %s 1", crashAfter, at)
		w.fault.arm(at, 1, crashAfter)
	}
	w.commit(w.model.Act)
	isWithin := func(r *reader) bool {
		last, _ := r.seen.Last()
		return !last.Cursor.Done
	}
	for tries := 0; tries < 20 && w.process.Load().runs() && !slices.ContainsFunc(w.readers, isWithin); tries++ {
		time.Sleep(10 * time.Millisecond)
	}
	if slices.ContainsFunc(w.readers, isWithin) {
		w.count("rollbacks within a step")
	}
	rollBack(w, random)
}

// wideWindow holds all the messages of any plan.
const wideWindow = 10_000

// stall narrows the stream to less than most steps, and has its consumer take nothing until an operator looks. The publisher must wait.
func stall(w *world, random *rand.Rand) {
	w.settle()
	w.settings.window = 2 + random.IntN(6)
	w.note("the stream holds %d messages, and its consumer stalls", w.settings.window)
	w.apply()
	w.start()
	for _, r := range w.readers {
		call(r.stall)
	}
	w.commit(w.model.Act)
	w.commit(w.model.Act)
	time.Sleep(50 * time.Millisecond)
}

// changeView gives every reader cause to stop. An open subscriber would keep its filter, so they all hang up.
func changeView(w *world, edit func(*view)) {
	old := w.views[len(w.views)-1]
	next := old
	if edit(&next); next == old {
		return
	}
	w.note("view: %+v", next)
	w.views = append(w.views, next)
	w.apply()
	for _, r := range w.readers {
		// A cursor stays valid if its schema lacks the field, but a later step that has begun cannot come again.
		r.causes[change.LostHistory] = r.causes[change.LostHistory] || next.withhold != old.withhold && !w.resets
		if r.causes[change.BadCursor] = true; r.hangUp != nil {
			r.hangUp(0)
		}
	}
}

// protect turns tags off, or turns them on and lets every reader come to rely on them. Nessie has none.
func protect(w *world, _ *rand.Rand) {
	if w.nessie {
		return
	}
	w.settings.protect, w.settings.protectedFrom = !w.settings.protect, len(w.touched)
	w.note("protect: %t", w.settings.protect)
	w.apply()
	for _, r := range w.readers {
		r.protected = false
	}
	if w.settings.protect {
		w.commit(w.model.Act)
		w.settle()
	}
}
