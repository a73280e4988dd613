package table

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/zeebo/xxh3"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/table/internal/jsonscan"
)

// document holds the top-level values of a metadata file, not yet decoded. A null is left out.
type document map[string][]byte

func parseMetadata(metadata []byte, previous *Table) (*Table, error) {
	text, err := MetadataText(metadata)
	if err != nil {
		return nil, err
	}
	doc := document{}
	scan := jsonscan.New(text)
	for key := range scan.Object() {
		if !scan.Null() {
			doc[string(key)] = scan.Raw()
		}
	}
	if err := scan.End(); err != nil {
		return nil, err
	}
	t := &Table{}
	// The version comes first: a later one may spell everything else differently.
	if err := t.parseVersion(doc); err != nil {
		return nil, err
	}
	if err := t.parseIdentity(doc); err != nil {
		return nil, err
	}
	if err := t.parseProperties(doc); err != nil {
		return nil, err
	}
	if err := t.parseSchemas(doc, previous); err != nil {
		return nil, err
	}
	if err := t.parseSpecs(doc); err != nil {
		return nil, err
	}
	if err := t.parseHistory(doc); err != nil {
		return nil, err
	}
	return t, nil
}

// decode leaves into as it is if the key is absent.
func (doc document) decode(key string, into any) error {
	if doc[key] == nil {
		return nil
	}
	return inKey(key, json.Unmarshal(doc[key], into))
}

func inKey(key string, err error) error {
	if err != nil {
		return fmt.Errorf("in %q, %w", key, err)
	}
	return nil
}

func (t *Table) parseVersion(doc document) error {
	if doc["format-version"] == nil {
		return change.Errorf(change.Damaged, `it has no "format-version", so it is not Iceberg table metadata`)
	}
	if doc["view-uuid"] != nil {
		return change.Errorf(change.Unsupported, "it describes a view, which has no rows of its own: name a table")
	}
	if err := doc.decode("format-version", &t.formatVersion); err != nil {
		return err
	}
	if t.formatVersion < 1 || t.formatVersion > maxFormatVersion {
		return change.Errorf(change.Unsupported,
			"the table has format version %d, and feedd reads versions 1 to %d", t.formatVersion, maxFormatVersion)
	}
	return nil
}

func (t *Table) parseIdentity(doc document) error {
	var id string
	var updatedMillis int64
	err := errors.Join(doc.decode("table-uuid", &id), doc.decode("location", &t.location),
		doc.decode("last-updated-ms", &updatedMillis), doc.decode("last-sequence-number", &t.lastSequence),
		doc.decode("last-column-id", &t.lastColumnID))
	if err != nil {
		return err
	}
	t.updatedAt = time.UnixMilli(updatedMillis).UTC()
	if t.uuid, err = uuid.Parse(id); err != nil {
		if id == "" {
			id = canonicalPath(t.location)
		}
		digest := sha256.Sum256([]byte(id))
		t.uuid = [16]byte(digest[:])
	}
	return nil
}

func (t *Table) parseProperties(doc document) error {
	t.properties = map[string]string{}
	if doc["properties"] != nil {
		scan := jsonscan.New(doc["properties"])
		for key := range scan.Object() {
			t.properties[string(key)] = scan.Text()
		}
		if err := scan.End(); err != nil {
			return inKey("properties", err)
		}
	}
	var keys []json.RawMessage
	if err := doc.decode("encryption-keys", &keys); err != nil {
		return err
	}
	if len(keys) > 0 || t.properties["encryption.key-id"] != "" {
		return errEncrypted
	}
	const mappingKey = "schema.name-mapping.default"
	if mapping := t.properties[mappingKey]; mapping != "" {
		return inKey(mappingKey, json.Unmarshal([]byte(mapping), &t.nameMapping))
	}
	return nil
}

func (t *Table) parseSchemas(doc document, previous *Table) error {
	var texts [][]byte
	if doc["schemas"] != nil {
		scan := jsonscan.New(doc["schemas"])
		for range scan.Array() {
			texts = append(texts, scan.Raw())
		}
		if err := scan.End(); err != nil {
			return inKey("schemas", err)
		}
	}
	if len(texts) == 0 && doc["schema"] != nil {
		texts = append(texts, doc["schema"])
	}
	if len(texts) == 0 {
		return errors.New("it has no schema")
	}
	t.schemaTexts = make(map[[16]byte]*change.Schema, len(texts))
	for _, text := range texts {
		if err := t.addSchema(text, previous); err != nil {
			return inKey("schemas", err)
		}
	}
	err := t.pickCurrentSchema(doc)
	// iceberg-rust writes them in the order of a hash map.
	slices.SortStableFunc(t.schemas, func(a, b *change.Schema) int { return cmp.Compare(a.ID, b.ID) })
	return err
}

func (t *Table) addSchema(text []byte, previous *Table) error {
	hash := xxh3.Hash128(text).Bytes()
	var schema *change.Schema
	if previous != nil {
		schema = previous.schemaTexts[hash]
	}
	if schema == nil {
		schema = &change.Schema{}
		if err := schema.UnmarshalJSON(text); err != nil {
			return err
		}
	}
	t.schemaTexts[hash], t.schemas = schema, append(t.schemas, schema)
	return nil
}

func (t *Table) pickCurrentSchema(doc document) error {
	id := t.schemas[len(t.schemas)-1].ID
	if err := doc.decode("current-schema-id", &id); err != nil {
		return err
	}
	var found bool
	if t.schema, found = t.SchemaByID(id); !found {
		return fmt.Errorf("its current schema, %d, is not among its schemas", id)
	}
	return nil
}

func (t *Table) parseSpecs(doc document) error {
	var specs []specJSON
	if err := doc.decode("partition-specs", &specs); err != nil {
		return err
	}
	if len(specs) == 0 {
		specs = make([]specJSON, 1)
		if err := doc.decode("partition-spec", &specs[0].Fields); err != nil {
			return err
		}
	}
	for _, spec := range specs {
		if len(spec.Fields) > maxPartitionFields {
			return change.Errorf(change.Unsupported, "partition spec %d has more than the limit of %d fields: partition the table by fewer", spec.ID, maxPartitionFields)
		}
		t.specs = append(t.specs, spec.spec())
	}
	return doc.decode("default-spec-id", &t.defaultSpec)
}
