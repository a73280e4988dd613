package status

import (
	"fmt"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/emitter/jetstream"
)

// stalledAfter is how long a consumer may hold a stream without progress before it is warned of.
const stalledAfter = 30 * time.Second

// describeConsumer takes the command that gives the stream's consumers truncate and the table's rows.
func describeConsumer(consumer jetstream.Consumer, startOver string) Reader {
	reader := Reader{
		Name: KindConsumer + " " + consumer.Name, Kind: KindConsumer, State: OK,
		Pending: consumer.Pending, HoldsStream: consumer.Holds, Unprotected: consumer.Unprotected,
	}
	if consumer.Lost {
		reader.State, reader.Error = Stopped, &Problem{
			Reason:  change.LostHistory,
			Message: "messages that it needs have left the stream: delete the consumer, or send all consumers truncate and the table's rows with " + startOver,
		}
		return reader
	}
	if !consumer.Holds || !consumer.Durable {
		return reader
	}
	deadline := ""
	if !consumer.Deadline.IsZero() {
		reader.ExpiresInSeconds, deadline = new(time.Until(consumer.Deadline).Seconds()), ", and is given up "+within(time.Until(consumer.Deadline))
	}
	switch stalled := time.Since(consumer.Progressed) > stalledAfter; {
	case stalled && consumer.Unsent == 0:
		reader.warn(fmt.Sprintf("it holds the stream%s: if it waits for the end of the step, which cannot fit, have it acknowledge each message, or raise max_bytes", deadline))
	case stalled:
		reader.warn(fmt.Sprintf("it holds the stream without reading%s: start it, or delete it", deadline))
	case deadline != "" && time.Until(consumer.Deadline) < time.Since(consumer.Progressed)+time.Hour:
		reader.warn(fmt.Sprintf("it holds the stream%s: let it catch up, or keep snapshots longer", deadline))
	}
	return reader
}
