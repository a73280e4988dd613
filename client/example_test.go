package client_test

import (
	"context"
	"fmt"
	"log"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/client"
)

type Flight struct {
	Flight   string
	DelayMin int
}

// This prints each change of the flights that are late, starting with those that are late now.
func ExampleChanges() {
	c, err := client.Dial(client.DefaultAddress, client.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
	stream := c.Subscribe(client.Request{Table: "demo.flights", Filter: "delay_min > 30"})
	for ch, err := range client.Changes[Flight](stream.Events(context.Background())) {
		if err != nil {
			log.Print(err)
			return
		}
		if ch.Op.IsRow() {
			fmt.Println(ch.Op, ch.Before, ch.After)
		}
	}
}

// This keeps a copy of a table, and has the server remember how far it has come.
func ExampleStream_Acknowledge() {
	ctx := context.Background()
	c, err := client.Dial(client.DefaultAddress, client.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
	delays := map[string]int{}
	stream := c.Subscribe(client.Request{Table: "demo.flights", Subscription: "board", Key: []string{"flight"}})
	for ch, err := range client.Changes[Flight](stream.Events(ctx)) {
		switch {
		case err != nil:
		case ch.Op == change.OpTruncate:
			clear(delays)
		case ch.Op == change.OpDelete:
			delete(delays, ch.Before.Flight)
		case ch.Op.IsRow():
			delays[ch.After.Flight] = ch.After.DelayMin
		case ch.Op == change.OpCommit:
			err = stream.Acknowledge(ctx, ch.Cursor)
		}
		if err != nil {
			log.Print(err)
			return
		}
	}
}

// This counts the rows of a table's history in Arrow batches, with no Go value for a row.
func ExampleStream_Events() {
	c, err := client.Dial(client.DefaultAddress, client.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
	rows := 0
	for event, err := range c.Subscribe(client.Request{Table: "demo.flights", From: "earliest", To: "latest"}).Events(context.Background()) {
		if err != nil {
			log.Print(err)
			return
		}
		rows += event.Batch.Len()
	}
	fmt.Println(rows, "row changes")
}
