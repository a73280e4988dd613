package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/client"
	feeddv1 "github.com/feedd/feedd/proto/feedd/v1"
)

// callTimeout bounds a command that makes a few calls and ends.
const callTimeout = time.Minute

type subscriptionsCommand struct {
	connection
	readFlags
	format string
}

// subscriptionLine is one named subscription.
type subscriptionLine struct {
	Table          string    `json:"table"`
	Name           string    `json:"name"`
	Shard          *int32    `json:"shard,omitempty"`
	Shards         int32     `json:"shards,omitempty"`
	Active         bool      `json:"active"`
	Snapshot       string    `json:"snapshot_id,omitempty"`
	LagCommits     *int64    `json:"lag_commits,omitempty"`
	LagSeconds     *float64  `json:"lag_seconds,omitempty"`
	AcknowledgedAt time.Time `json:"acknowledged_at,omitzero"`
	Problem        string    `json:"problem,omitempty"`
	Cursor         string    `json:"cursor,omitempty"`
}

func newSubscriptionsCommand() *cobra.Command {
	var c subscriptionsCommand
	command := &cobra.Command{
		Use:   "subscriptions",
		Short: "List, create, seek and delete named subscriptions",
		Long: `A named subscription is a position that the server keeps for one reader. Read one with
"feedd subscribe NAME --name SUBSCRIPTION". NAME may be a pattern. Alone, this command lists them all.`,
		Args: needs(0, 0), RunE: c.calling(c.list),
	}
	create := &cobra.Command{
		Use: "create NAME SUBSCRIPTION", Short: "Create a subscription to a table", Args: needs(2, 2), RunE: c.calling(c.create),
		Long: "Create a subscription to a table, with options that stay as they are given here.\n\n" + positionHelp,
	}
	c.readFlags.bind(create.Flags())
	command.AddCommand(create,
		&cobra.Command{Use: "list [NAME]", Short: "List the subscriptions to one table or to all, with their lag", Args: needs(0, 1), RunE: c.calling(c.list)},
		&cobra.Command{
			Use: "seek NAME SUBSCRIPTION POSITION", Short: "Move a subscription, and end its reader's stream", Args: needs(3, 3), RunE: c.calling(c.seek),
			Long: "Move a subscription, and end its reader's stream. At earliest or current, the next reader gets a truncate first.\n\n" + positionHelp,
		},
		&cobra.Command{Use: "delete NAME SUBSCRIPTION", Short: "Delete a subscription, and end its reader's stream", Args: needs(2, 2), RunE: c.calling(c.delete)},
	)
	command.PersistentFlags().StringVar(&c.format, "format", "", listingFormatHelp)
	c.connection.bind(command.PersistentFlags())
	return command
}

// calling makes a command of a call, and prints the subscriptions that it returns.
func (c *subscriptionsCommand) calling(call func(context.Context, *client.Client, []string) ([]*feeddv1.Subscription, error)) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		list, err := newListing(command.OutOrStdout(), c.format, "TABLE", "SUBSCRIPTION", "READER", "SNAPSHOT", "COMMITS BEHIND", "TIME BEHIND", "PROBLEM")
		if err != nil {
			return err
		}
		server, err := c.dial(nil)
		if err != nil {
			return err
		}
		defer server.Close()
		ctx, cancel := context.WithTimeoutCause(command.Context(), callTimeout, fmt.Errorf("feedd at %s has not answered in %s", c.address, callTimeout))
		defer cancel()
		subscriptions, err := call(ctx, server, args)
		if err != nil || command.Name() == "delete" {
			return err
		}
		for _, one := range subscriptions {
			line := subscriptionLineOf(one)
			list.add(line, line.cells()...)
		}
		return list.close()
	}
}

func (*subscriptionsCommand) list(ctx context.Context, server *client.Client, args []string) (all []*feeddv1.Subscription, _ error) {
	request := new(feeddv1.ListSubscriptionsRequest)
	if len(args) > 0 {
		request.Table = args[0]
	}
	for {
		page, err := server.Service().ListSubscriptions(ctx, request)
		all = append(all, page.GetSubscriptions()...)
		if request.PageToken = page.GetNextPageToken(); err != nil || request.PageToken == "" {
			return all, err
		}
	}
}

func (c *subscriptionsCommand) create(ctx context.Context, server *client.Client, args []string) ([]*feeddv1.Subscription, error) {
	request, err := c.of(args[0])
	if err != nil {
		return nil, err
	}
	request.Subscription = args[1]
	if _, err := server.CreateSubscription(ctx, request); err != nil {
		return nil, err
	}
	return c.named(ctx, server, args)
}

// named returns one subscription: a line for each of its tables and shards.
func (c *subscriptionsCommand) named(ctx context.Context, server *client.Client, args []string) ([]*feeddv1.Subscription, error) {
	all, err := c.list(ctx, server, args)
	return slices.DeleteFunc(all, func(one *feeddv1.Subscription) bool { return one.GetName() != args[1] }), err
}

func (c *subscriptionsCommand) seek(ctx context.Context, server *client.Client, args []string) ([]*feeddv1.Subscription, error) {
	_, err := server.Service().SeekSubscription(ctx, &feeddv1.SeekSubscriptionRequest{
		Table: args[0], Name: args[1], Position: &feeddv1.Position{Kind: &feeddv1.Position_Text{Text: args[2]}},
	})
	if err != nil {
		return nil, err
	}
	return c.named(ctx, server, args)
}

func (*subscriptionsCommand) delete(ctx context.Context, server *client.Client, args []string) ([]*feeddv1.Subscription, error) {
	_, err := server.Service().DeleteSubscription(ctx, &feeddv1.DeleteSubscriptionRequest{Table: args[0], Name: args[1]})
	return nil, err
}

func subscriptionLineOf(one *feeddv1.Subscription) subscriptionLine {
	line := subscriptionLine{Table: one.GetTable(), Name: one.GetName(), Active: one.GetActive(), Problem: one.GetProblem(), Cursor: one.GetCursor()}
	if line.Shards = one.GetShards(); line.Shards > 0 {
		line.Shard = new(one.GetShard())
	}
	// The snapshot is the last one that the reader has whole.
	if cursor, err := change.ParseCursor(line.Cursor); err == nil && cursor.Done {
		line.Snapshot = cursor.To.String()
	} else if err == nil {
		line.Snapshot = cursor.From.String()
	}
	if lag := one.GetLag(); lag != nil {
		line.LagCommits, line.LagSeconds = new(lag.GetCommits()), new(lag.GetAge().AsDuration().Seconds())
	}
	if at := one.GetAcknowledgeTime(); at != nil {
		line.AcknowledgedAt = at.AsTime()
	}
	return line
}

func (l subscriptionLine) cells() []string {
	reader, commits, age := "none", "-", "-"
	if l.Active {
		reader = "active"
	}
	if l.LagCommits != nil {
		commits, age = strconv.FormatInt(*l.LagCommits, 10), (time.Duration(*l.LagSeconds) * time.Second).String()
	}
	if l.Shard != nil {
		l.Name += fmt.Sprintf(" (shard %d of %d)", *l.Shard, l.Shards)
	}
	return []string{l.Table, l.Name, reader, l.Snapshot, commits, age, l.Problem}
}
