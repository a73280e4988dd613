package server_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/client"
	feeddv1 "github.com/feedd/feedd/proto/feedd/v1"
	"github.com/feedd/feedd/server/status"
	"github.com/feedd/feedd/table"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

func (s *site) calls() feeddv1.FeedServiceClient {
	conn, err := grpc.NewClient(s.Addresses().GRPC, grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(s.t, err)
	s.t.Cleanup(func() { _ = conn.Close() })
	return feeddv1.NewFeedServiceClient(conn)
}

func position(at any) *feeddv1.Position {
	return &feeddv1.Position{Kind: &feeddv1.Position_Text{Text: fmt.Sprint(at)}}
}

func (s *site) create(name string, from any, options *feeddv1.ReadOptions) {
	s.t.Helper()
	_, err := s.calls().CreateSubscription(s.t.Context(), &feeddv1.CreateSubscriptionRequest{Table: "db.t", Name: name, From: position(from), Options: options})
	require.NoError(s.t, err)
}

func (s *site) seek(name string, to any) {
	s.t.Helper()
	_, err := s.calls().SeekSubscription(s.t.Context(), &feeddv1.SeekSubscriptionRequest{Table: "db.t", Name: name, Position: position(to)})
	require.NoError(s.t, err)
}

// protected returns the snapshots that feedd has tagged.
func (s *site) protected(w *tw.Writer) (tagged []int64) {
	version, err := table.Open(s.t.Context(), w.Dir(), table.Options{})
	require.NoError(s.t, err)
	for name, ref := range version.Refs() {
		if strings.HasPrefix(name, "feedd-") && ref.Tag && ref.MaxAge > 0 {
			tagged = append(tagged, ref.SnapshotID)
		}
	}
	return tagged
}

func TestASubscriptionSoughtInAnEmptyTableIsListedAndRead(t *testing.T) {
	s := newSite(t)
	w := tw.NewIn(t, s.dir+"/warehouse/db/t", tw.Options{Columns: "n int"})
	s.start("poll: 10ms\npublish: false\ntables: [db.t]")
	s.create("ledger", "current", nil)
	s.seek("ledger", "current")
	w.Append(tw.Row{"n": 1})

	described := s.await("db.t", "has the commit", func(t status.Table) bool { return t.Snapshot != "" && len(t.Readers) == 1 })
	require.Equal(t, status.OK, described.State)
	listed, err := s.calls().ListSubscriptions(t.Context(), new(feeddv1.ListSubscriptionsRequest))
	require.NoError(t, err)
	require.EqualValues(t, 2, listed.GetSubscriptions()[0].GetLag().GetCommits())
	reader := s.subscribe(client.Request{Table: "db.t", Subscription: "ledger"})
	reader.gets(change.StepReset, 0)
	reader.gets(change.StepBackfill, 1)
}

func TestProtectTagsASubscriptionsPositionAtOnce(t *testing.T) {
	s := newSite(t)
	w := s.table("t", 1)
	first, second := w.Head(), w.Append(tw.Row{"n": 2})
	w.Append(tw.Row{"n": 3})
	s.start("poll: 10ms\nprotect: true\npublish: false\ntables: [db.t]")
	s.create("ledger", second, nil)
	require.Contains(t, s.protected(w), second)
	s.seek("ledger", first)
	require.Contains(t, s.protected(w), first)
}

func TestASubscriptionIsSoughtAfterItsKeyIsRenamed(t *testing.T) {
	s := newSite(t)
	w := s.table("t", 1)
	s.start("poll: 10ms\npublish: false\ntables: [db.t]")
	s.create("ledger", "latest", &feeddv1.ReadOptions{Key: []string{"n"}})
	w.RenameColumn("n", "number")
	w.Append(tw.Row{"number": 2})
	s.seek("ledger", "current")
	s.subscribe(client.Request{Table: "db.t", Subscription: "ledger"}).gets(change.StepReset, 2)
}

func TestAStepThatWasNotAcknowledgedDoesNotComeAgainWithOtherColumns(t *testing.T) {
	s := newSite(t)
	w := s.table("t", 1)
	const settings = "poll: 10ms\npublish: false\ntables: [db.t]\nwithhold: "
	s.start(settings + "[note]")
	s.create("stops", "latest", nil)
	s.create("resets", "latest", &feeddv1.ReadOptions{ResetOnLostHistory: new(true)})
	s.create("narrow", "latest", &feeddv1.ReadOptions{Columns: []string{"n"}})
	w.Append(tw.Row{"n": 2})
	w.AddColumn("salary int")
	w.Append(tw.Row{"n": 3, "salary": 100})
	subscribe := func(name string) subscriber {
		reader := s.subscribe(client.Request{Table: "db.t", Subscription: name})
		reader.gets(change.StepCommit, 1)
		return reader
	}
	for _, name := range []string{"stops", "resets", "narrow"} {
		subscribe(name).gets(change.StepCommit, 1)
	}

	require.NoError(t, s.Reload(t.Context(), s.settings(settings+"[note, salary]")))
	_, err := subscribe("stops").step()
	require.Equal(t, change.LostHistory, change.ReasonOf(err), "%v", err)
	subscribe("resets").gets(change.StepReset, 3)
	subscribe("narrow").gets(change.StepCommit, 1)
}

func TestAStepThatWasNotAcknowledgedDoesNotComeAgainOnceItsColumnHasAWithheldName(t *testing.T) {
	s := newSite(t)
	w := s.table("t", 1)
	w.AddColumn("remark string")
	w.Append(tw.Row{"n": 2})
	const settings = "publish: false\ntables: [db.t]\nwithhold: [note]"
	s.start(settings)
	s.create("app", "latest", nil)
	w.Append(tw.Row{"n": 3, "remark": "private"})
	s.subscribe(client.Request{Table: "db.t", Subscription: "app"}).gets(change.StepCommit, 1)
	s.Close()

	w.DropColumn("note")
	w.RenameColumn("remark", "note")
	s.start(settings)
	_, err := s.subscribe(client.Request{Table: "db.t", Subscription: "app"}).step()
	require.Equal(t, change.LostHistory, change.ReasonOf(err), "%v", err)
}
