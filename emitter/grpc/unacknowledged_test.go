package grpc_test

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/emitter/grpc"
	"github.com/feedd/feedd/feed"
	feeddv1 "github.com/feedd/feedd/proto/feedd/v1"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

// replica is a consumer of the subscription "s" that applies changes by key, as at-least-once delivery calls for.
type replica struct {
	*fixture
	ids map[int]bool
}

// replicate creates the subscription on db.t, which has the row 1. The request's text adds to its name.
func replicate(t *testing.T, request string) replica {
	r := replica{start(t, grpc.Options{}), map[int]bool{}}
	_, err := r.create(`{'table':'db.t','name':'s'` + request + `}`)
	require.NoError(t, err)
	return r
}

const resets = `,'options':{'resetOnLostHistory':true}`

func (r replica) fetch() ([]*feeddv1.SubscribeResponse, error) { return r.fetchAfter(nil) }

// fetchAfter reads as one whose stream broke after a message, or for nil as a new reader.
func (r replica) fetchAfter(last *feeddv1.SubscribeResponse) ([]*feeddv1.SubscribeResponse, error) {
	request := `{'table':'db.t','subscription':'s','format':'FORMAT_JSON',`
	if last != nil {
		request += fmt.Sprintf(`'from':{'text':'%s'},'receipt':'%s',`, last.GetCursor(), last.GetReceipt())
	}
	r.table.Publish()
	return drain(r.subscribe(r.t.Context(), request+toHead+`}`))
}

// apply returns the kinds of the steps that the messages end.
func (r replica) apply(messages []*feeddv1.SubscribeResponse) (kinds []string) {
	for _, line := range lines(r.t, messages) {
		var event struct {
			Op, Kind      string
			Before, After *struct{ ID int }
		}
		require.NoError(r.t, json.Unmarshal([]byte(line), &event))
		switch event.Op {
		case "truncate":
			clear(r.ids)
		case "commit":
			kinds = append(kinds, event.Kind)
		}
		if event.Before != nil {
			delete(r.ids, event.Before.ID)
		}
		if event.After != nil {
			r.ids[event.After.ID] = true
		}
	}
	return kinds
}

// read applies all that there is, and acknowledges none of it.
func (r replica) read() []string {
	r.t.Helper()
	messages, err := r.fetch()
	require.NoError(r.t, err)
	return r.apply(messages)
}

func (r replica) readAndAcknowledge() {
	r.t.Helper()
	messages, err := r.fetch()
	require.NoError(r.t, err)
	r.apply(messages)
	require.NoError(r.t, r.acknowledge(messages[len(messages)-1]))
}

func (r replica) seek(position string) {
	r.t.Helper()
	r.table.Publish()
	_, err := r.SeekSubscription(r.t.Context(), parse[feeddv1.SeekSubscriptionRequest](r.t, `{'table':'db.t','name':'s','position':{'text':'`+position+`'}}`))
	require.NoError(r.t, err)
}

func (r replica) requireExact() {
	r.t.Helper()
	var want []int
	for _, row := range r.writer.Rows() {
		want = append(want, row["id"].(int))
	}
	require.ElementsMatch(r.t, want, slices.Collect(maps.Keys(r.ids)))
}

func (r replica) add(id int) int64 { return r.writer.Append(tw.Row{"id": id}) }

func (r replica) remove(id int) int64 {
	return r.writer.Commit(tw.Delete(tw.CopyOnWrite, tw.Where("id", id)))
}

func TestASentStepThatExpiresIsLostHistory(t *testing.T) {
	for name, history := range map[string]func(replica){
		"the first backfill": func(r replica) {
			r.read()
			r.remove(1)
			r.writer.KeepLast(1)
		},
		"the first backfill, once its start is acknowledged": func(r replica) {
			messages, err := r.fetch()
			require.NoError(r.t, err)
			r.apply(messages)
			require.NoError(r.t, r.acknowledge(messages[0]))
			r.remove(1)
			r.writer.KeepLast(1)
		},
		"a commit that was rolled back": func(r replica) {
			r.readAndAcknowledge()
			undone := r.add(5)
			r.read()
			r.writer.SetHead(r.commits[2])
			r.read()
			r.writer.Expire(undone)
		},
		"a commit that is still on the branch": func(r replica) {
			r.readAndAcknowledge()
			sent := r.add(5)
			r.read()
			r.remove(5)
			r.writer.Expire(sent)
		},
		"the middle of a run of commits": func(r replica) {
			r.readAndAcknowledge()
			sent := r.add(5)
			r.read()
			r.remove(5)
			_, err := r.fetch()
			require.NoError(r.t, err)
			r.writer.Expire(sent)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			stopping := replicate(t, "")
			history(stopping)
			_, err := stopping.fetch()
			requireStatus(t, err, codes.OutOfRange, change.LostHistory, "expired")
			stopping.seek("current")
			stopping.read()
			stopping.requireExact()

			resetting := replicate(t, resets)
			history(resetting)
			for range 2 {
				require.Equal(t, []string{"reset"}, resetting.read())
				resetting.requireExact()
			}
			resetting.readAndAcknowledge()
			require.Empty(t, resetting.read())
		})
	}
}

func TestABackfillThatExpiresUnsentStartsOver(t *testing.T) {
	r := replicate(t, "")
	r.add(5)
	r.writer.KeepLast(1)
	for range 2 {
		require.Equal(t, []string{"backfill"}, r.read())
		r.requireExact()
	}
}

func TestASentResetThatExpiresStartsOver(t *testing.T) {
	r := replicate(t, "")
	r.seek("current")
	r.read()
	r.remove(1)
	r.writer.KeepLast(1)
	require.Equal(t, []string{"reset"}, r.read())
	r.requireExact()
}

func TestASkipRepeatsWhatWasSentFirst(t *testing.T) {
	r := replicate(t, "")
	r.readAndAcknowledge()
	r.add(5)
	r.read()
	r.writer.SetHead(r.commits[2])
	r.add(6)
	r.add(7)
	r.server.Gate = func(_ context.Context, plan feed.Plan) (feed.Decision, error) {
		if plan.Last {
			return feed.Proceed, nil
		}
		return feed.SkipTo(plan.Target), nil
	}
	require.Equal(t, []string{"commit", "net"}, r.read())
	r.requireExact()
}

func TestSeekingInATableWithoutACommitTruncates(t *testing.T) {
	for _, position := range []string{"earliest", "current"} {
		r := replicate(t, "")
		r.readAndAcknowledge()
		r.writer.Recreate(tw.Options{Columns: "id long key"})
		r.seek(position)
		r.add(9)
		require.Equal(t, []string{"reset", "backfill"}, r.read(), position)
		r.requireExact()
	}
}

// The readers apply any part of what they are sent and acknowledge any part of that, while the table does what it can.
func TestASubscriptionIsExactOrStopsWhateverItsReadersLeaveUndone(t *testing.T) {
	for seed := range uint64(18) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(seed, 0))
			r := replicate(t, []string{"", resets, `,'options':{'catchUp':true}`}[seed%3])
			expires := seed%2 == 0
			var last *feeddv1.SubscribeResponse
			for id := 10; id < 70; id++ {
				snapshots, rows := r.writer.Snapshots(), r.writer.Rows()
				switch chosen, op := snapshots[random.IntN(len(snapshots))], random.IntN(10); {
				case op < 2:
					r.add(id)
				case op < 3 && len(rows) > 0:
					r.remove(rows[random.IntN(len(rows))]["id"].(int))
				case op < 5:
					r.writer.SetHead(chosen)
				case op < 6 && expires && chosen != r.writer.Head():
					r.writer.Expire(chosen)
				default:
					if random.IntN(3) > 0 {
						last = nil
					}
					messages, err := r.fetchAfter(last)
					if last = nil; err != nil {
						require.True(t, expires, err)
						requireStatus(t, err, codes.OutOfRange, change.LostHistory, "expired")
						r.seek("current")
						continue
					}
					applied := min(1+random.IntN(len(messages)*3/2), len(messages))
					last = messages[applied-1]
					if r.apply(messages[:applied]); applied == len(messages) {
						r.requireExact()
					}
					if random.IntN(3) == 0 {
						require.NoError(t, r.acknowledge(messages[random.IntN(applied)]))
					}
				}
			}
		})
	}
}
