package simulation

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/checkpoint/file"
)

// status is what an operator reads of a table's status.
type status struct {
	Paused  bool
	Held    []json.RawMessage
	Readers []struct {
		Name, State string
		Error       *stop
	}
}

// stop is why a reader has stopped. Since is zero where the status only foresees that it will.
type stop struct {
	Reason  change.Reason
	Message string
	Since   time.Time
}

// request returns the body of the answer to a request about the table, or nil if the server is down.
func (w *world) request(method, action string) []byte {
	p := w.process.Load()
	if !p.runs() {
		return nil
	}
	request, err := http.NewRequestWithContext(p.ctx, method, "http://"+p.Addresses().HTTP+"/v1/tables/"+w.table+action, nil)
	w.must(err)
	response, err := p.http.Do(request)
	if err != nil {
		return nil
	}
	defer func() { _ = response.Body.Close() }()
	body, _ := io.ReadAll(response.Body)
	w.inspect("the answer to "+action, body)
	return body
}

func (w *world) nudge() { w.request(http.MethodPost, "/nudge") }

func (w *world) brake(action string) {
	w.note("%s", action)
	w.count(action)
	w.request(http.MethodPost, "/"+action)
}

// settle waits until every reader has the head.
func (w *world) settle() { w.settleUnless(func() bool { return false }) }

// settleUnless does meanwhile what an operator would: it starts the server, works the brake, and cures readers that have stopped.
func (w *world) settleUnless(enough func() bool) {
	const statusAfter = 100 * time.Millisecond
	deadline := time.Now().Add(w.patience)
	for began := time.Now(); !enough(); {
		w.start()
		behind := slices.DeleteFunc(slices.Clone(w.readers), w.hasHead)
		if len(behind) == 0 {
			w.settled()
			return
		}
		if time.Now().After(deadline) {
			w.fail(behind[0].name, "%v, with the status %s", behind[0].seen.Reached(w.model.Head()), w.request(http.MethodGet, ""))
		}
		if time.Since(began) > statusAfter && w.operate(behind) {
			began = time.Now()
		}
		select {
		case <-time.After(min(10*time.Millisecond+time.Since(began)/2, time.Second)):
		case <-w.process.Load().ctx.Done():
		}
	}
}

func (w *world) hasHead(r *reader) bool {
	if r.seen.Reached(w.model.Head()) != nil {
		call(r.look)
	}
	if _, err := r.seen.Seen(); err != nil {
		w.fail(r.name, "%v", err)
	}
	return r.seen.Reached(w.model.Head()) == nil
}

// settled narrows what readers may still need. A checkpoint can lag behind its destination, so the head before this one counts too.
func (w *world) settled() {
	w.note("every reader is at %d", w.model.Head())
	for _, r := range w.readers {
		if !w.fresh || r.owes != nil && r.owes() || r.reached == len(w.touched)-1 {
			continue
		}
		r.needs, r.reached = r.reached, len(w.touched)-1
		r.protected = w.settings.protect && r.reached >= w.settings.protectedFrom && !r.ownCursor
		if !w.mayNeedExpired(r) {
			delete(r.causes, change.LostHistory)
		}
	}
}

func (w *world) mayNeedExpired(r *reader) bool {
	kept := w.model.Snapshots()
	return slices.ContainsFunc(w.touched[r.needs:], func(id int64) bool { return !slices.Contains(kept, id) })
}

// operate reports whether it did anything.
func (w *world) operate(behind []*reader) bool {
	w.nudge()
	for _, r := range w.readers {
		call(r.wake)
	}
	var now status
	if json.Unmarshal(w.request(http.MethodGet, ""), &now) != nil {
		return false
	}
	if now.Paused {
		w.brake("resume")
	} else if len(now.Held) > 0 {
		w.brake(oneOf(w.random, "release", "skip"))
	}
	cured := false
	for _, r := range behind {
		if cause := r.stopIn(now); cause != nil {
			w.cure(r, *cause)
			cured = true
		}
	}
	return cured || now.Paused || len(now.Held) > 0
}

// cureTakes is how long a reader may show a cured stop: an attempt that began before a command fails, until the server has seen the edit.
const cureTakes = 10 * time.Second

func (r *reader) stopIn(now status) *stop {
	if r.stopped != nil {
		return r.stopped()
	}
	for _, listed := range now.Readers {
		if listed.Name != r.name || listed.State != "stopped" || listed.Error == nil || !listed.Error.Since.After(r.cured) {
			continue
		}
		if r.causes[listed.Error.Reason] || time.Since(r.cured) > cureTakes {
			return listed.Error
		}
	}
	return nil
}

// cure takes the way out, once for each cause that the reader was given.
func (w *world) cure(r *reader, cause stop) {
	if w.inspect("an error", []byte(cause.Message)); !r.causes[cause.Reason] {
		w.fail(r.name, "it has stopped without cause, with %s: %s", cause.Reason, cause.Message)
	}
	w.note("%s has stopped with %s", r.name, cause.Reason)
	w.count(fmt.Sprint("cures of ", cause.Reason))
	delete(r.causes, cause.Reason)
	r.cure(cause)
	r.cured = time.Now()
}

var advice = regexp.MustCompile("`feedd (checkpoint [^`]*)`")

// runAdvice pastes the command that an error names, beside the running server or while it is stopped.
func (w *world) runAdvice(cause stop) {
	command := advice.FindStringSubmatch(cause.Message)
	if command == nil {
		w.fail("the server", "an error names no command: %s", cause.Message)
	}
	if w.random.IntN(2) == 0 {
		w.stop()
	}
	w.run(strings.Fields(command[1])...)
}

func (w *world) run(args ...string) {
	w.note("feedd %s", strings.Join(args, " "))
	// The status shows an error until a reset that was asked for meanwhile has begun, and a move is refused until then.
	output, err := exec.Command(w.binary, args...).CombinedOutput()
	w.inspect("a command", output)
	if w.wasReset = w.wasReset || args[1] == "reset"; err != nil && (!w.wasReset || args[1] != "move") {
		w.fail("the server", "feedd %q fails: %s", args, output)
	}
}

func (w *world) deleteCheckpoint(kind, name string) {
	w.stop()
	store, err := file.Open(filepath.Join(w.dataDir(), "checkpoints"))
	w.must(err)
	defer func() { _ = store.Close() }()
	w.must(store.Delete(w.ctx, checkpoint.Key{Kind: kind, Table: w.table, Name: name}, 0))
}
