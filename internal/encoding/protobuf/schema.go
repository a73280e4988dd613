package protobuf

import (
	"encoding/json"
	"fmt"

	"github.com/feedd/feedd/change"
	feeddv1 "github.com/feedd/feedd/proto/feedd/v1"
)

// SchemaMessage returns the schema as the wire has it.
func SchemaMessage(schema *change.Schema) *feeddv1.Schema {
	return &feeddv1.Schema{
		Id: int32(schema.ID), Fields: fieldMessages(schema.Fields), IdentifierFieldIds: convert[int32](schema.IdentifierFieldIDs),
	}
}

func fieldMessages(fields []change.Field) []*feeddv1.Field {
	out := make([]*feeddv1.Field, len(fields))
	for i, field := range fields {
		typeName := string(field.Type.Kind)
		if !field.Type.IsNested() {
			typeName = field.Type.String()
		}
		out[i] = &feeddv1.Field{
			Id: int32(field.ID), Name: field.Name, Type: typeName, Fields: fieldMessages(field.Type.Fields),
			Required: field.Required, Doc: field.Doc,
			InitialDefaultJson: validText(string(field.InitialDefault)), WriteDefaultJson: validText(string(field.WriteDefault)),
		}
	}
	return out
}

// readSchema is the inverse of [SchemaMessage].
func readSchema(message *feeddv1.Schema) (*change.Schema, error) {
	fields, err := readFields(message.GetFields())
	if err != nil {
		return nil, err
	}
	return &change.Schema{ID: int(message.GetId()), Fields: fields, IdentifierFieldIDs: convert[int](message.GetIdentifierFieldIds())}, nil
}

func readFields(messages []*feeddv1.Field) ([]change.Field, error) {
	var fields []change.Field
	for _, message := range messages {
		fieldType, err := readType(message)
		if err != nil {
			return nil, fmt.Errorf("column %q: %w", message.GetName(), err)
		}
		fields = append(fields, change.Field{
			ID: int(message.GetId()), Name: message.GetName(), Type: fieldType, Required: message.GetRequired(), Doc: message.GetDoc(),
			InitialDefault: rawJSON(message.GetInitialDefaultJson()), WriteDefault: rawJSON(message.GetWriteDefaultJson()),
		})
	}
	return fields, nil
}

func readType(message *feeddv1.Field) (change.Type, error) {
	out := change.Type{Kind: change.Kind(message.GetType())}
	if !out.IsNested() {
		quoted, err := json.Marshal(message.GetType())
		if err != nil {
			return out, err
		}
		err = out.UnmarshalJSON(quoted)
		return out, err
	}
	parts := len(message.GetFields())
	if out.Kind == change.List && parts != 1 || out.Kind == change.Map && parts != 2 {
		return out, fmt.Errorf("a %s cannot have %d parts", out.Kind, parts)
	}
	var err error
	out.Fields, err = readFields(message.GetFields())
	return out, err
}

func rawJSON(text string) json.RawMessage {
	if text == "" {
		return nil
	}
	return json.RawMessage(text)
}
