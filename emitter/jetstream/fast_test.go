package jetstream

import (
	"bytes"
	"net"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/delivery"
	"github.com/feedd/feedd/delivery/journal"
	"github.com/feedd/feedd/emitter/jetstream/internal/frame"
	"github.com/feedd/feedd/internal/text/units"
	"github.com/feedd/feedd/internal/wire/subject"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

// A step of more than one chunk begins with a timing of both kinds, so its first 250 messages are a fast batch.
const (
	longStep = 1010
	// midway is the sequence before which a tap holds that batch.
	midway = 100
)

// tap is a connection that calls held once, with the message at midway and those after it unsent. It sends what held returns.
type tap struct {
	net.Conn
	held func(unsent []byte) []byte
	// edit may change what the server says, in place.
	edit func([]byte)
}

func (t *tap) Dial(network, address string) (_ net.Conn, err error) {
	t.Conn, err = net.Dial(network, address)
	return t, err
}

func (t *tap) Read(p []byte) (int, error) {
	n, err := t.Conn.Read(p)
	if t.edit != nil {
		t.edit(p[:n])
	}
	return n, err
}

// Write relies on the client, which never splits a message.
func (t *tap) Write(p []byte) (int, error) {
	at := bytes.Index(p, []byte(".fail."+strconv.Itoa(midway)+"."))
	if at < 0 || t.held == nil {
		return t.Conn.Write(p)
	}
	at = bytes.LastIndex(p[:at], []byte("HPUB "))
	if _, err := t.Conn.Write(p[:at]); err != nil {
		return 0, err
	}
	held := t.held
	t.held = nil
	_, err := t.Conn.Write(held(p[at:]))
	return len(p), err
}

func (w *world) publishThrough(t *tap) error {
	conn, err := nats.Connect(w.server.URL(), nats.SetCustomDialer(t), nats.NoReconnect(), nats.ReconnectOnFlusherError(),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	require.NoError(w.t, err)
	defer conn.Close()
	job := w.Job
	job.JS, job.Store = jetStream(w.t, conn), deadStore{w.Store, conn}
	return Publish(w.t.Context(), job)
}

// interrupt publishes, and runs the interlude while the stream has only the messages before midway.
func (w *world) interrupt(interlude func(t *tap, unsent []byte) []byte) error {
	w.t.Helper()
	reached, resume, ended := make(chan []byte), make(chan []byte, 1), make(chan error, 1)
	defer close(resume)
	t := &tap{held: func(unsent []byte) []byte {
		reached <- unsent
		return <-resume
	}}
	go func() { ended <- w.publishThrough(t) }()
	select {
	case unsent := <-reached:
		require.Eventually(w.t, func() bool { return w.lastSequence() == midway-1 }, time.Minute, time.Millisecond)
		resume <- interlude(t, unsent)
	case err := <-ended:
		require.FailNow(w.t, "there was no fast batch", err)
	}
	return <-ended
}

func (w *world) lastSequence() uint64 { return w.stream().CachedInfo().State.LastSeq }

// put publishes a message as [world.messages] returned it.
func (w *world) put(msg nats.Msg, options ...natsjs.PublishOpt) {
	msg.Subject = subject.Table(w.Config.prefix(), tableName) + "." + msg.Subject
	_, err := w.JS.PublishMsg(w.t.Context(), &msg, options...)
	require.NoError(w.t, err)
}

func longWorld(t *testing.T) *world {
	t.Parallel()
	w := newWorld(t, nil)
	w.table.Append(plain(0, longStep)...)
	return w
}

func TestNothingFollowsAForeignMessageInAFastBatch(t *testing.T) {
	w := longWorld(t)
	err := w.interrupt(func(_ *tap, unsent []byte) []byte {
		w.put(nats.Msg{Subject: "insert"})
		return unsent
	})
	assert.ErrorContains(t, err, "sequence 100 that feedd did not publish")
	assert.EqualValues(t, midway, w.lastSequence())
}

func TestFastBatchGoesOnExactly(t *testing.T) {
	for name, interlude := range map[string]func(w *world, want []nats.Msg, unsent []byte) []byte{
		"after a message was lost": func(_ *world, _ []nats.Msg, unsent []byte) []byte {
			if next := bytes.Index(unsent, []byte("\r\nHPUB ")); next >= 0 {
				return unsent[next+2:]
			}
			return nil
		},
		"after a successor sent its next message": func(w *world, want []nats.Msg, unsent []byte) []byte {
			w.put(want[midway-1])
			return unsent
		},
		"after a successor finished the step": func(w *world, _ []nats.Msg, unsent []byte) []byte {
			w.publish()
			return unsent
		},
		"after an operator turned fast batches off": func(w *world, _ []nats.Msg, unsent []byte) []byte {
			config := w.stream().CachedInfo().Config
			config.AllowBatchPublish = false
			_, err := w.JS.UpdateStream(w.t.Context(), config)
			require.NoError(w.t, err)
			return unsent
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := longWorld(t)
			want := w.undisturbed()
			require.NoError(t, w.interrupt(func(_ *tap, unsent []byte) []byte { return interlude(w, want, unsent) }))
			require.Equal(t, want, w.messages())
		})
	}
}

func TestCrashInsideAFastBatchLeavesTheSameBytes(t *testing.T) {
	for name, mishap := range map[string]func(*world){
		"alone":                  func(*world) {},
		"with a lost checkpoint": (*world).loseCheckpoint,
		"with a restart of NATS": func(w *world) { w.stopNATS(); w.startNATS() },
	} {
		t.Run(name, func(t *testing.T) {
			w := longWorld(t)
			err := w.interrupt(func(tap *tap, _ []byte) []byte {
				require.NoError(t, tap.Close())
				return nil
			})
			require.ErrorIs(t, err, nats.ErrConnectionClosed)
			mishap(w)
			w.publish()
			require.Equal(t, w.undisturbed(), w.messages())
		})
	}
}

func TestLostAcknowledgementOfAFastBatchRepeatsNothing(t *testing.T) {
	w := longWorld(t)
	require.False(t, w.crashAfter(0))
	require.EqualValues(t, 250, w.lastSequence())
	w.publish()
	require.Equal(t, w.undisturbed(), w.messages())
}

func TestFastBatchAddsNothingToANewIncarnation(t *testing.T) {
	w := longWorld(t)
	var successors []nats.Msg
	require.NoError(t, w.interrupt(func(_ *tap, unsent []byte) []byte {
		// The new stream ends where the next message expects.
		w.table.Commit(tw.Truncate(), tw.Append(plain(0, midway-4)...))
		require.NoError(t, journal.Reset(t.Context(), w.Store, w.Key()))
		w.publish()
		successors = w.messages()
		require.Len(t, successors, midway-1)
		return unsent
	}))
	assert.Equal(t, successors, w.messages())
}

func TestForeignMessageInsideAFastBatchIsFound(t *testing.T) {
	w := longWorld(t)
	want := w.undisturbed()
	err := w.interrupt(func(_ *tap, unsent []byte) []byte {
		// The stream as it would be had the server failed to store one message, and not ended the batch.
		w.put(nats.Msg{Subject: "insert"})
		for last := uint64(midway); last < midway+5; last++ {
			w.put(want[last], natsjs.WithExpectLastSequence(last))
		}
		return unsent
	})
	assert.ErrorContains(t, err, "sequence 100 that feedd did not publish")
}

func TestOnlyALongStepOnANewServerTurnsFastBatchesOn(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	isOn := func() bool { return w.stream().CachedInfo().Config.AllowBatchPublish }
	w.table.Append(plain(0, 900)...)
	w.publish()
	assert.False(t, isOn(), "after a step of one chunk")

	w.table.Append(plain(1000, 1000+longStep)...)
	level := regexp.MustCompile(`"_nats.level":"\d`)
	require.NoError(t, w.publishThrough(&tap{edit: func(said []byte) {
		for _, found := range level.FindAllIndex(said, -1) {
			said[found[1]-1] = '0' + atomicAPILevel
		}
	}}))
	assert.False(t, isOn(), "on NATS 2.12")

	w.table.Append(plain(3000, 3000+longStep)...)
	syncing := *w
	syncing.Config.SyncInterval = units.Duration(time.Second)
	syncing.publish()
	assert.False(t, isOn(), "on a server that syncs each write")

	w.table.Append(plain(5000, 5000+longStep)...)
	w.publish()
	assert.True(t, isOn())
	w.requireExact()
}

func TestChunksGoAsTheModeSays(t *testing.T) {
	w := longWorld(t)
	w.publish()
	base := w.lastSequence()
	// Two chunks in that mode, one that begins with a timing of both kinds, and the step's end.
	const judged = frame.AtomicMessages + frame.ChunkMessages
	w.table.Append(plain(longStep, longStep+judged+frame.ChunkMessages+timedMessages)...)
	p := &publisher{job: w.Job, batchLimit: frame.AtomicMessages, mode: batchMode{fast: true, left: 2}}
	require.NoError(t, delivery.Run(t.Context(), w.Job.Job, w.Key(), pauses, p.open))
	for sequence, fast := range map[uint64]bool{base + judged: true, base + judged + 250: true, base + judged + 252: false, w.lastSequence(): false} {
		raw, err := w.stream().GetMsg(t.Context(), sequence)
		require.NoError(t, err)
		assert.Equal(t, fast, (&stored{RawStreamMsg: raw}).continuesFastBatch(), sequence)
	}
	w.requireExact()
}

func TestTheModeHoldsLongerEachTimeThatItIsConfirmed(t *testing.T) {
	var v batchMode
	var terms []int
	for _, fast := range []bool{false, false, true, true, true, true, true, true, false} {
		v.choose(fast)
		term := 0
		for ; v.left > 0; term++ {
			require.Equal(t, fast, v.spend())
		}
		terms = append(terms, term)
	}
	assert.Equal(t, []int{2, 8, 2, 8, 32, 128, 512, 512, 2}, terms)
}
