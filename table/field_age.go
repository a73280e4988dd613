package table

import (
	"cmp"
	"context"
	"slices"

	"github.com/feedd/feedd/change"
)

// maxEarlierVersions bounds a search of the metadata log. Each version that is read leads as far back as its own log.
const maxEarlierVersions = 32

// PredatesField reports whether some version of the table has the snapshot and had not yet given a field ID out.
// The snapshot's own schema cannot say that: a transaction may write a column's values before it adds the column.
func (s *Snapshot) PredatesField(ctx context.Context, id int) (bool, error) {
	version := s.Table
	for range maxEarlierVersions {
		if same := version.find(s.Ref); version.uuid != s.Table.uuid || same == nil || !same.Time.Equal(s.Time) || same.manifestList != s.manifestList {
			break
		}
		if version.lastColumnID < id && version.FirstSchemaWith(id) == nil {
			return true, nil
		}
		if len(version.metadataLog) == 0 {
			break
		}
		// The version that brought the snapshot has the fewest fields of all that have it.
		at := slices.IndexFunc(version.versionMillis, func(millis int64) bool { return millis >= s.Time.UnixMilli() })
		if at < 0 || at >= len(version.metadataLog) {
			at = len(version.metadataLog) - 1
		}
		metadata, err := s.Table.store.ReadAll(ctx, version.metadataLog[at], maxMetadataBytes)
		if ctx.Err() != nil || change.ReasonOf(err) == change.Unavailable {
			return false, cmp.Or(ctx.Err(), err)
		}
		if err == nil {
			version, err = parseMetadata(metadata, s.Table)
		}
		if err != nil {
			break // writers may remove old versions
		}
	}
	return false, nil
}

// FirstSchemaWith returns the oldest schema that has a field, or nil.
func (t *Table) FirstSchemaWith(id int) *change.Schema {
	for _, schema := range t.schemas {
		if _, has := schema.Column(id); has {
			return schema
		}
	}
	return nil
}
