package table

import "github.com/feedd/feedd/internal/format/avrofile"

// The fields of a manifest's entries.
const (
	roleStatus         role = 0
	roleFile           role = 2
	roleSequence       role = 3
	rolePath           role = 100
	roleFormat         role = 101
	rolePartition      role = 102
	roleRows           role = 103
	roleSize           role = 104
	roleValueCounts    role = 109
	roleNullCounts     role = 110
	roleLowerBounds    role = 125
	roleUpperBounds    role = 128
	roleContent        role = 134
	roleEqualityIDs    role = 135
	roleNaNCounts      role = 137
	roleFirstRowID     role = 142
	roleReferencedFile role = 143
	roleOffset         role = 144
	roleLength         role = 145
)

// The fields of a manifest list that have no namesake above.
const (
	roleManifestPath   role = 500
	roleManifestLength role = 501
	roleSpecID         role = 502
	roleAddedBy        role = 503
	roleAddedFiles     role = 504
	roleExistingFiles  role = 505
)

var rolesByName = map[string]role{
	"status": roleStatus, "data_file": roleFile, "sequence_number": roleSequence,
	"file_path": rolePath, "file_format": roleFormat, "partition": rolePartition,
	"record_count": roleRows, "file_size_in_bytes": roleSize,
	"value_counts": roleValueCounts, "null_value_counts": roleNullCounts, "nan_value_counts": roleNaNCounts,
	"lower_bounds": roleLowerBounds, "upper_bounds": roleUpperBounds,
	"content": roleContent, "equality_ids": roleEqualityIDs,
	"first_row_id": roleFirstRowID, "referenced_data_file": roleReferencedFile,
	"content_offset": roleOffset, "content_size_in_bytes": roleLength,

	"manifest_path": roleManifestPath, "manifest_length": roleManifestLength, "partition_spec_id": roleSpecID,
	"added_snapshot_id": roleAddedBy,
	"added_files_count": roleAddedFiles, "added_data_files_count": roleAddedFiles,
	"existing_files_count": roleExistingFiles, "existing_data_files_count": roleExistingFiles,
}

// roleOf goes by name first, since not every writer gives IDs.
func roleOf(field avrofile.Field) role {
	if known, ok := rolesByName[field.Name]; ok {
		return known
	}
	switch field.ID {
	case 515:
		return roleSequence
	case 517:
		return roleContent
	case 520:
		return roleFirstRowID
	default:
		return role(field.ID)
	}
}
