package protobuf

import (
	"errors"
	"slices"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/feedd/feedd/change"
	feeddv1 "github.com/feedd/feedd/proto/feedd/v1"
)

// keySources is indexed by feeddv1.KeySource.
var keySources = []change.KeySource{
	"", change.KeyFromOption, change.KeyFromIdentifierFields, change.KeyFromEqualityDeletes, change.KeyFromRowLineage,
}

// Envelope returns the event's message without its rows, which it only counts.
func Envelope(e change.Event) *feeddv1.Event {
	out := &feeddv1.Event{Cursor: e.Cursor().String(), Step: stepMessage(e.Step), Index: e.Index}
	switch e.Op {
	case change.OpTruncate:
		out.Kind = &feeddv1.Event_Truncate{Truncate: &feeddv1.Truncate{}}
	case change.OpSchema:
		out.Kind = &feeddv1.Event_Schema{Schema: SchemaMessage(e.Step.Schema)}
	case change.OpCommit:
		out.Kind = &feeddv1.Event_Commit{Commit: &feeddv1.StepEnd{
			Author:  AuthorMessage(e.Author),
			Inserts: e.Counts.Inserts, Updates: e.Counts.Updates, Deletes: e.Counts.Deletes, DuplicateKeys: e.Counts.DuplicateKeys,
			Continues: e.Step.Continues,
		}}
	default:
		out.Kind = &feeddv1.Event_Rows{Rows: &feeddv1.Rows{Count: int32(e.Len())}}
	}
	return out
}

func stepMessage(step *change.Step) *feeddv1.Step {
	out := &feeddv1.Step{
		Table: validText(step.Table), Kind: feeddv1.StepKind(step.Kind()), Operation: step.Operation,
		FromSnapshotId: SnapshotID(step.From()), ToSnapshotId: SnapshotID(step.To()), StartCursor: step.Start.String(),
	}
	if !step.CommittedAt.IsZero() {
		out.CommitTime = timestamppb.New(step.CommittedAt)
	}
	if source := slices.Index(keySources, step.Key.Source); source > 0 {
		out.Key = &feeddv1.Key{Source: feeddv1.KeySource(source), FieldIds: convert[int32](step.Key.FieldIDs)}
	}
	return out
}

// AuthorMessage returns nil for no author.
func AuthorMessage(author *change.Author) *feeddv1.Author {
	if author == nil {
		return nil
	}
	return &feeddv1.Author{Engine: author.Engine, EngineVersion: author.EngineVersion, AppId: author.AppID, Properties: author.Properties}
}

func readAuthor(message *feeddv1.Author) *change.Author {
	if message == nil {
		return nil
	}
	return &change.Author{Engine: message.Engine, EngineVersion: message.EngineVersion, AppID: message.AppId, Properties: message.Properties}
}

// SnapshotID returns the value of an optional snapshot ID field.
func SnapshotID(ref change.SnapshotRef) *int64 {
	if !ref.Valid {
		return nil
	}
	return &ref.ID
}

// Envelopes reads the envelopes of one stream, in order. The events of one step share a [change.Step].
type Envelopes struct {
	// Shard is given to every step.
	Shard  change.Shard
	schema *change.Schema
	step   *change.Step
}

// Read is the inverse of [Envelope]. It leaves the event's batch empty.
func (r *Envelopes) Read(message *feeddv1.Event) (change.Event, error) {
	if err := r.follow(message); err != nil {
		return change.Event{}, err
	}
	e := change.Event{Step: r.step, Index: message.GetIndex()}
	switch kind := message.GetKind().(type) {
	case *feeddv1.Event_Rows:
	case *feeddv1.Event_Truncate:
		e.Op = change.OpTruncate
	case *feeddv1.Event_Schema:
		e.Op = change.OpSchema
	case *feeddv1.Event_Commit:
		end := kind.Commit
		e.Op, e.Author = change.OpCommit, readAuthor(end.GetAuthor())
		e.Counts = change.Counts{
			Inserts: end.GetInserts(), Updates: end.GetUpdates(), Deletes: end.GetDeletes(), DuplicateKeys: end.GetDuplicateKeys(),
		}
		if end.GetContinues() {
			step := *r.step
			step.Continues, e.Step = true, &step
		}
	default:
		return e, change.Errorf(change.Unsupported, "the server sent a kind of event that this client does not know: upgrade the client")
	}
	return e, nil
}

func (r *Envelopes) follow(message *feeddv1.Event) error {
	step := message.GetStep()
	start, err := change.ParseCursor(step.GetStartCursor())
	if err != nil {
		return err
	}
	if r.step != nil && r.step.Start == start {
		return nil
	}
	for _, schema := range []*feeddv1.Schema{step.GetSchema(), message.GetSchema()} {
		if schema == nil {
			continue
		}
		if r.schema, err = readSchema(schema); err != nil {
			return err
		}
	}
	if r.schema == nil {
		return errors.New("the server sent an event before its schema")
	}
	r.step = &change.Step{Table: step.GetTable(), Shard: r.Shard, Start: start, Operation: step.GetOperation(), Schema: r.schema}
	if step.GetCommitTime() != nil {
		r.step.CommittedAt = step.GetCommitTime().AsTime()
	}
	if source := int(step.GetKey().GetSource()); source > 0 && source < len(keySources) {
		r.step.Key = change.Key{Source: keySources[source], FieldIDs: convert[int](step.GetKey().GetFieldIds())}
	}
	return nil
}

func convert[To, From int | int32](ids []From) []To {
	var out []To
	for _, id := range ids {
		out = append(out, To(id))
	}
	return out
}
